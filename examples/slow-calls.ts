// The calls of a function that take longer than so many milliseconds, with their arguments and results.
//   sonde run slow-calls.ts FUNCTION 5 -- COMMAND
import { emit, histogram, probe } from "sonde";

const [name = "main", milliseconds = "1"] = process.argv.slice(2);
const limit = Number(milliseconds) * 1e6;
const microseconds = histogram("microseconds");

probe(`${name}%return $params $retval`, ({ duration }) => {
  microseconds.add(Math.round(duration / 1000));
  if (duration > limit) emit();
});
