"""Run inside gdb: stops once at each address and writes what gdb shows for every variable in scope.

A value is written as sonde's JSON would have it, except that numbers are strings, a part that gdb
cannot show is {"$": "absent"}, and what stands for its target is {"$": "pointer", "address", "to"}.
"""
import json
import re
import struct

import gdb

ABSENT = {"$": "absent"}
ITEMS, TEXT, LEVELS = 64, 4096, 2
RED_ZONE, LITTERED = 128, 32768


def text_at(address, length=None):
    memory, data = gdb.selected_inferior(), b""
    if length is not None:
        data = bytes(memory.read_memory(address, min(length, TEXT))) if length else b""
    while length is None and b"\0" not in data and len(data) < TEXT:
        data += bytes(memory.read_memory(address + len(data), 4096 - (address + len(data)) % 4096))
    return (data if length is not None else data.split(b"\0")[0])[:TEXT].decode("utf8", "replace")


def number(value):
    if value.type.sizeof > 8:
        halves = value.format_string(format="x")
        return int(halves, 16) - ((int(halves, 16) >> 127 << 128) if value.type.strip_typedefs().is_signed else 0)
    return int(value)


def word(value):
    return int(value) % 2**64


def inner(value):
    """The first scalar inside layers of wrappers."""
    while value.type.strip_typedefs().code == gdb.TYPE_CODE_STRUCT:
        value = value[next(one for one in stored(value) if one.type.sizeof >= 8)]
    return value


def stored(value):
    return [one for one in value.type.strip_typedefs().fields() if hasattr(one, "bitpos")]


def items(pointer, count, level):
    if pointer.type.strip_typedefs().target().sizeof == 0:
        return ABSENT
    return [show(lambda: pointer[index], level + 1) for index in range(min(count, ITEMS))]


def target(pointer, level):
    deep = level >= LEVELS
    to = None if word(pointer) == 0 else ABSENT if deep else show(pointer.dereference, level + 1)
    return {"$": "pointer", "address": hex(word(pointer)), "to": to}


def library_type(value, name, names, level):
    """What a language's own pretty-printer would give. NotImplemented for a plain struct."""
    kind = value.type.strip_typedefs()
    views = {
        r"std::__cxx11::basic_string<char,.*>$": lambda: text_at(word(value["_M_dataplus"]["_M_p"]), word(value["_M_string_length"])),
        r"std::basic_string_view<char,.*>$": lambda: text_at(word(value["_M_str"]), word(value["_M_len"])),
        r"std::initializer_list<.*>$": lambda: items(value["_M_array"], word(value["_M_len"]), level),
        r"std::vector<(?!bool,).*>$": lambda: items(
            value["_M_impl"]["_M_start"], int(value["_M_impl"]["_M_finish"] - value["_M_impl"]["_M_start"]) % 2**64, level),
        r"(&(mut )?|\*(const|mut) |alloc::boxed::Box<)(str|std::path::Path|std::ffi::os_str::OsStr)\b": lambda: text_at(word(value["data_ptr"]), word(value["length"])),
        r"(&(mut )?|\*(const|mut) |alloc::boxed::Box<)\[": lambda: items(value["data_ptr"], word(value["length"]), level),
        r"alloc::string::String$": lambda: text_at(word(inner(value["vec"]["buf"]["inner"]["ptr"])), word(value["vec"]["len"])),
        r"alloc::vec::Vec<": lambda: items(
            inner(value["buf"]["inner"]["ptr"]).cast(kind.template_argument(0).pointer()), word(value["len"]), level),
    }
    if names == ["str", "len"]:
        name, views = "go", {"go": lambda: text_at(word(value["str"]), word(value["len"]))}
    if names == ["array", "len", "cap"]:
        name, views = "go", {"go": lambda: items(value["array"], word(value["len"]), level)}
    for pattern, view in views.items():
        if re.match(pattern, name):
            return ABSENT if level >= LEVELS else view()
    if re.match(r"std::shared_ptr<.*>$", name):
        return target(value["_M_ptr"], level)
    if re.match(r"std::unique_ptr<.*>$", name) and kind.sizeof == 8:
        return target(inner(value), level)
    if re.match(r"std::(array|atomic)<.*>$|core::(cell::(Unsafe)?Cell<|sync::atomic::Atomic|num::(nonzero::NonZero|niche_types::|wrapping::Wrapping<)|mem::manually_drop::ManuallyDrop<|pin::Pin<|ptr::non_null::NonNull<)", name):
        return show(lambda: value[stored(value)[0]], level)
    return NotImplemented


def members(value, level, raw):
    shown = {}
    for field in stored(value):
        part = show(lambda: value[field], level, raw)
        if (field.is_base_class or not field.name) and isinstance(part, dict) and "$" not in part:
            shown = {**part, **shown}
        elif field.name and not field.name.startswith("_vptr") and not field.is_base_class:
            shown[re.sub(r"^__(?=\d+$)", "", field.name) if LANGUAGE == "rust" else field.name] = part
    return shown


def aggregate(value, kind, level, raw):
    fields = stored(value)
    if LANGUAGE == "rust" and fields and (fields[0].artificial or (fields[0].type.name or "").startswith(kind.name + "::")):
        # It leaves every case in an enum that it could not resolve.
        if len(fields) > 2 or (fields[0].artificial and value[fields[0]].is_optimized_out):
            return ABSENT
        case = fields[-1]
        held = members(value[case], level, raw)
        return {case.name: held["0"] if list(held) == ["0"] else held} if held else case.name
    view = NotImplemented if raw else library_type(value, kind.name or "", [one.name for one in fields], level)
    overlaps = kind.code == gdb.TYPE_CODE_UNION and len(fields) > 1
    return members(value, level, raw or overlaps) if view is NotImplemented else view


def convert(value, level, raw):
    kind = value.type.strip_typedefs()
    code = kind.code
    if code in (gdb.TYPE_CODE_STRUCT, gdb.TYPE_CODE_UNION):
        return aggregate(value, kind, level, raw)
    if code == gdb.TYPE_CODE_ARRAY:
        count = kind.range()[1] + 1
        if count <= 0:
            return ABSENT
        if kind.target().strip_typedefs().unqualified().name == "char" and LANGUAGE != "rust":
            return bytes(int(value[index]) & 255 for index in range(min(count, TEXT))).split(b"\0")[0].decode("utf8", "replace")
        return [show(lambda: value[index], level, raw) for index in range(min(count, ITEMS))]
    if code in (gdb.TYPE_CODE_REF, gdb.TYPE_CODE_RVALUE_REF):
        return ABSENT if level >= LEVELS or raw else show(value.referenced_value, level + 1)
    if kind.sizeof == 0 or value.is_optimized_out:
        return ABSENT
    if code == gdb.TYPE_CODE_PTR:
        # gdb does not keep Rust's references apart from its raw pointers.
        is_reference = LANGUAGE == "rust"
        if "synthetic pointer" in value.format_string(raw=True, symbols=False, max_elements=1):
            return show(value.dereference, level + 1) if is_reference and level < LEVELS else ABSENT
        if kind.target().strip_typedefs().unqualified().name == "char" and LANGUAGE != "rust" and not raw:
            to = None if word(value) == 0 else ABSENT if level >= LEVELS else attempt(lambda: text_at(word(value)))
            return {"$": "pointer", "address": hex(word(value)), "to": to}
        return target(value, level) if is_reference and not raw else hex(word(value))
    if code == gdb.TYPE_CODE_BOOL:
        return bool(int(value))
    if code == gdb.TYPE_CODE_FLT:
        return {"$": "float", "bits": struct.pack(">d", float(value)).hex()}
    if code == gdb.TYPE_CODE_ENUM:
        named = [one.name.split("::")[-1] for one in kind.fields() if one.enumval == int(value)]
        return named[0] if named else str(int(value))
    return str(number(value)) if code in (gdb.TYPE_CODE_INT, gdb.TYPE_CODE_CHAR) else ABSENT


def attempt(compute):
    """An internal error of gdb's arrives as an interrupt."""
    try:
        return compute()
    except (gdb.error, OverflowError, TypeError, ValueError, StopIteration, RuntimeError, KeyboardInterrupt):
        return ABSENT


def show(get, level=0, raw=False):
    return attempt(lambda: convert(get(), level, raw))


def variables(frame):
    """Those of the innermost function, which gdb's own frame may hide at the start of an inlined copy."""
    found, block = {}, gdb.block_for_pc(frame.pc())
    # In an inlined frame, gdb takes a value at entry from the wrong call.
    while frame.type() == gdb.INLINE_FRAME:
        frame = frame.older()
    # A function's first instruction is its own, whatever is inlined there.
    if frame.function() and int(frame.function().value().address) == frame.pc():
        while not block.superblock.is_static:
            block = block.superblock
    while block and not block.is_static:
        for symbol in block:
            name = symbol.name
            if (symbol.is_variable or symbol.is_argument) and re.fullmatch(r"[A-Za-z_]\w*", name) and name not in found:
                if symbol.addr_class != gdb.SYMBOL_LOC_UNRESOLVED and not re.fullmatch(r"_|__func__|__(PRETTY_)?FUNCTION__", name):
                    found[name] = show(lambda: symbol.value(frame))
        if block.function:
            return {"function": block.function.name, "values": found}
        block = block.superblock
    return {"function": "", "values": found}


job = json.load(open("job.json"))
LANGUAGE = job["language"]
for command in ["set startup-with-shell off", "unset environment", "set breakpoint always-inserted on",
                "maint set internal-error quit no", "maint set internal-error corefile no",
                "set max-value-size unlimited", "handle SIGURG nostop noprint pass", "set stop-on-solib-events 1"]:
    gdb.execute(command)
for name, setting in job["environment"].items():
    gdb.execute(f"set environment {name}={setting}")
gdb.execute("starti")


def map_pages():
    """The kernel maps one into a probed process, to step instructions in. This keeps later addresses the same."""
    memory, pc = gdb.selected_inferior(), gdb.newest_frame().pc()
    call = {"rax": 9, "rdi": 0, "rsi": 4096 * job["pages"], "rdx": 1, "r10": 0x22, "r8": -1, "r9": 0, "rcx": 0, "r11": 0, "rip": pc}
    saved, code = {name: word(gdb.parse_and_eval(f"${name}")) for name in call}, bytes(memory.read_memory(pc, 2))
    for registers, instruction, command in [(call, b"\x0f\x05", "stepi"), (saved, code, "frame")]:
        memory.write_memory(pc, instruction)
        for name, value in registers.items():
            gdb.execute(f"set ${name} = {value}")
        gdb.execute(command, to_string=True)


if LANGUAGE != "go" and job["pages"]:
    gdb.execute("with language c -- python map_pages()")


def start_of(path):
    with open(f"/proc/{gdb.selected_inferior().pid}/maps") as maps:
        return next((int(line.split("-")[0], 16) for line in maps if line.split()[-1] == path), None)


while start_of(job["object"]) is None:
    gdb.execute("continue")
gdb.execute("set stop-on-solib-events 0")
bias = start_of(job["object"]) - job["firstAddress"]
stops, wanted = {}, set(job["wanted"])


class Statement(gdb.Breakpoint):
    def __init__(self, address):
        super().__init__(f"*{address + bias}", internal=True)
        self.address, self.silent = address, True

    def stop(self):
        if job["litter"]:
            top = word(gdb.newest_frame().read_register("rsp")) - (0 if self.address in job["entries"] else RED_ZONE)
            gdb.selected_inferior().write_memory(top - LITTERED, bytes([job["litter"]]) * LITTERED)
        return self.address in wanted and self.address not in stops


statements = {address: Statement(address) for address in {*job["addresses"], *job["entries"]}}
# gdb can fail while several threads exit, so Go is stopped before that.
last = LANGUAGE == "go" and gdb.Breakpoint("runtime.exit")
while len(stops) < len(wanted):
    gdb.execute("continue", to_string=True)
    if not gdb.selected_inferior().pid or (last and last.hit_count):
        break
    frame = gdb.newest_frame()
    address = frame.pc() - bias
    stops[address] = variables(frame)
    if not job["litter"]:
        statements[address].delete()
with open("stops.json", "w") as out:
    json.dump(stops, out)
gdb.execute("quit 0")
