/** Opens a running function: its syntax tree, the values that it has captured, and where it was written. */
import { type Runtime, Session } from "node:inspector";
import { type AnyNode, type Function as FunctionNode, type Node, parse, parseExpressionAt } from "acorn";
import { ancestor, simple } from "acorn-walk";
import { SondeError } from "../../model/errors.ts";
import type { Bundle, Position } from "./bundle.ts";
import type { Callable } from "./script.ts";

export interface Source {
  readonly node: FunctionNode;
  /** Names that are assigned to anywhere in it. */
  readonly assigned: ReadonlySet<string>;
  /** Nothing for a function that comes from a package. */
  positionOf(node: Node): Position | undefined;
  /** A variable from outside the function, or a global. */
  captured(name: string): unknown;
}

const SYNTAX = { ecmaVersion: "latest", sourceType: "module" } as const;

export function assignedIn(root: Node): Set<string> {
  const names = new Set<string>();
  const note = (target: AnyNode): void => void (target.type === "Identifier" && names.add(target.name));
  simple(root, { AssignmentExpression: ({ left }) => note(left), UpdateExpression: ({ argument }) => note(argument) });
  return names;
}

/** The variables that a function changes though they are not its own. The bundler keeps nested names distinct. */
function changedByFunctions(code: string): Set<string> {
  const owners = new Map<string, Set<Node | undefined>>();
  const writes: [string, Node | undefined][] = [];
  const ownerOf = (path: Node[]): Node | undefined => path.findLast(({ type }) => type.includes("Function"));
  const note = (target: AnyNode, path: Node[]): void =>
    void (target.type === "Identifier" && writes.push([target.name, ownerOf(path)]));
  ancestor(parse(code, SYNTAX), {
    UpdateExpression: ({ argument }, _, path) => note(argument, path),
    ForInStatement: ({ left }, _, path) => note(left, path),
    ForOfStatement: ({ left }, _, path) => note(left, path),
    Pattern(node, _, path) {
      if (node.type !== "Identifier") return;
      const user = path.findLast(({ type }) => /^AssignmentExpression|Declarator$|Function|Catch/.test(type));
      if (user?.type === "AssignmentExpression") note(node, path);
      else owners.set(node.name, (owners.get(node.name) ?? new Set()).add(ownerOf(path)));
    },
  });
  return new Set(writes.filter(([name, owner]) => owner && !owners.get(name)?.has(owner)).map(([name]) => name));
}

function parseFunction(text: string): { node: FunctionNode; shift: number } | undefined {
  // A method's text is a function only inside an object.
  for (const [before, after] of [
    ["(", ")"],
    ["({", "})"],
  ] as const) {
    try {
      const parsed = parseExpressionAt(before + text + after, 0, SYNTAX);
      const first = parsed.type === "ObjectExpression" ? parsed.properties[0] : undefined;
      const node = first?.type === "Property" ? first.value : parsed;
      if (node.type === "FunctionExpression" || node.type === "ArrowFunctionExpression")
        return { node, shift: before.length };
    } catch {}
  }
  return undefined;
}

const HANDOVER = Symbol.for("sonde.inspected");

/** JavaScript hides a function's captured variables from all but a debugger. In one thread, it answers at once. */
function scopesOf(target: Callable): Record<string, unknown>[] {
  const session = new Session();
  session.connect();
  const ask = <Answer>(method: string, parameters: object): Answer => {
    let answer: object | undefined;
    session.post(method, parameters, (_, result) => {
      answer = result;
    });
    return answer as Answer;
  };
  const box = { target, scopes: [] };
  Object.assign(globalThis, { [HANDOVER]: box });
  const held = `globalThis[Symbol.for("${HANDOVER.description}")]`;
  const { objectId } = ask<Runtime.EvaluateReturnType>("Runtime.evaluate", { expression: `${held}.target` }).result;
  const { internalProperties } = ask<Runtime.GetPropertiesReturnType>("Runtime.getProperties", { objectId });
  const list = internalProperties?.find(({ name }) => name === "[[Scopes]]")?.value;
  const functionDeclaration = `function () { ${held}.scopes = Array.from(this, (scope) => scope.object); }`;
  ask("Runtime.callFunctionOn", { objectId: list?.objectId, functionDeclaration });
  session.disconnect();
  Reflect.deleteProperty(globalThis, HANDOVER);
  return box.scopes;
}

export class Functions {
  private readonly opened = new Map<Callable, Source | undefined>();
  private readonly changing: ReadonlySet<string>;

  constructor(private readonly bundle: Bundle) {
    this.changing = changedByFunctions(bundle.code);
  }

  /** Nothing for a class, or for a function that is built in or bound. */
  open(target: Callable): Source | undefined {
    if (!this.opened.has(target)) this.opened.set(target, this.read(target));
    return this.opened.get(target);
  }

  private read(target: Callable): Source | undefined {
    const text = Function.prototype.toString.call(target);
    const parsed = parseFunction(text);
    if (!parsed) return undefined;
    const start = this.bundle.code.indexOf(text);
    let scopes: Record<string, unknown>[] | undefined;
    return {
      node: parsed.node,
      assigned: assignedIn(parsed.node),
      positionOf: (node) => (start < 0 ? undefined : this.bundle.positionOf(start + node.start - parsed.shift)),
      captured: (name) => {
        if (start >= 0 && this.changing.has(name)) {
          throw new SondeError(
            `${name} is changed by a function, but a handler would keep its first value`,
            "Use a const for what is fixed, counts() or sums() to add up, and a table() for other state.",
          );
        }
        scopes ??= scopesOf(target);
        const scope = [...scopes, globalThis].find((one) => Object.hasOwn(one, name));
        if (!scope) throw new SondeError(`${name} is not defined`, `A variable of the program is hit.vars.${name}.`);
        return Reflect.get(scope, name);
      },
    };
  }
}
