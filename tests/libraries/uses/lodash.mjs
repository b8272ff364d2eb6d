import _ from "lodash";

export function run() {
  return [
    _.groupBy([1.2, 1.7, 2.1], Math.floor),
    _.template("<%= a %>!")({ a: 1 }),
    _.merge({ a: [1] }, { a: [2, 3] }),
  ];
}
