// The types of which CPython makes the most objects, each second and in all. It needs Python's debug information.
//   sonde run python-objects.ts -- python3.11 script.py
import { counts, every, probe } from "sonde";

const made = counts("objects");

probe("PyType_GenericAlloc", ({ vars }) => made.add(vars.type.tp_name));

every(1, () => {
  const top = made.rows().slice(0, 3);
  console.log(top.map(({ key, value }) => `${JSON.stringify(key[0])}: ${value}`).join("  "));
});
