import validator from "validator";

export function run() {
  return [validator.isEmail("a@b.example"), validator.isIBAN("NO9386011117947"), validator.isURL("a b")];
}
