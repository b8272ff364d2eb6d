import semver from "semver";

export function run() {
  return [semver.maxSatisfying(["1.2.3", "1.9.0", "2.0.0"], "^1.2"), semver.inc("1.2.3", "prerelease", "beta")];
}
