import { expect, test } from "vitest";
import { shortName } from "../../src/model/names.ts";

const LONG = "std::vector<std::pair<int const, char*>, std::allocator<std::pair<int const, char*> > >";

test.for([
  ["std::map<int, long>::at(int const&)", "std::map<int, long>::at(int const&)"],
  [`${LONG}::push_back(${LONG}&)`, "std::vector<…>::push_back(std::vector<…>&)"],
  [`${LONG}::operator<(int)`, "std::vector<…>::operator<(int)"],
  [`${LONG}::operator->()`, "std::vector<…>::operator->()"],
  [`operator<<(${LONG})`, "operator<<(std::vector<…>)"],
  [`<${LONG} as core::ops::Drop>::drop<fn() -> u8>`, "<std::vector<…> as core::ops::Drop>::drop<…>"],
  [`open<${LONG}`, `open<${LONG}`],
])("a long name loses its template arguments and nothing else: %#", ([name, short]) => {
  expect(shortName(name!)).toBe(short);
});
