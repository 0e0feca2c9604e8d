"""Random expressions. A generator takes a `random.Random` and gives (expr, my, target)."""

# ruff: noqa: SIM905  (pieces of source read best without quotes around each)

from scheduler_core.classad.evaluation.operators import BINARY
from scheduler_core.classad.functions.registry import BUILTINS

INTEGERS = """0 1 -1 2 3 -2 7 10 63 64 65 -64 100 3600 86399 90061 1700000000 1711846800 1699164000
    2147483647 2147483648 -2147483649 4294967297 9007199254740993 9223372036854775807
    -9223372036854775807 -9223372036854775808""".split()
REALS = """0.0 -0.0 0.5 -0.5 1.0 1.5 2.5 -2.5 0.1 1e-9 1e10 1e19 -1e19 1e308 -1e308 5e-324 59.75
    1700000000.5 real("NaN") real("INF") real("-INF")""".split()
STRINGS = [
    *r'''"" "a" "A" "b" "abc" "ABC" "_" "é" "É" "caf\351" "日本" "1" "-1" "1.5" "12GB" "0x10" "1e3"
    ".5" "+3" "inf" "nan" "true" "FALSE" "yes" "a,b" "a,,b" ",a," "A,B,c" "1,2,3" "-1,-2" "1,2.5"
    "1,x" "," ";" "a;b" "x@y" "@" "a@b@c" "9.0" "10.0" "1.02" "1.2.3" "1.10" "00" "a01" "a1" "\n"
    "a\tb" "\"" "\\" "'" "a=1" "a=1;b=2" "<" "==" ">=" "is" "isnt" "!=" "i" "g" "1+1" "1:30"
    "%Y-%m-%d" "%H:%M:%S" "%j%a%b%y" "%%" "%Z%z" "(a)" "\\1" "^a" "." "x*" "1e400"'''.split(),
    *['" "', '" a "', '"a b"', '"a, b ,c"', '" 1"', "\"'a b' c\"", "\"a='x y' b=\"", '"1, 2"'],
]
TIMES = """absTime(0) absTime(1700000000) absTime(1720000000,-18000) absTime("2024-02-29T12:30:45Z")
    absTime("2023-07-01T01:02:03") absTime("2003-01-25T09:00:00-06:00") relTime(0) relTime(90)
    relTime(-90061) relTime(1.5) relTime(-0.25) relTime("1+02:03:04") relTime("1:30")""".split()
OTHERS = "true false undefined error".split()
SCALARS = [INTEGERS, INTEGERS[:8], REALS, STRINGS, STRINGS, OTHERS, TIMES]
OPERATORS = [*BINARY, "&&", "||", "&&", "||", "?:", "is", "isnt"]
# These read the clock or the dice when given few arguments.
UNREPEATABLE = {
    "time": 0,
    "currenttime": 0,
    "daytime": 0,
    "abstime": 0,
    "formattime": 0,
    "random": 1,
}


def scalar(rng):
    return rng.choice(rng.choice(SCALARS))


def list_of(rng, item):
    return "{" + ", ".join(item() for _ in range(rng.randrange(4))) + "}"


def value(rng):
    roll = rng.random()
    if roll < 0.12:
        kinds = rng.sample(SCALARS, 2)
        return list_of(rng, lambda: rng.choice(rng.choice(kinds)))
    if roll < 0.15:
        return rng.choice(["[]", f"[a = {value(rng)}; Bb = 1 + a]", f"{{{value(rng)}}}"])
    return scalar(rng)


def nested(rng, leaf, depth):
    def inner():
        return nested(rng, leaf, depth - 1)

    roll = rng.random()
    if depth <= 0 or roll < 0.15:
        return leaf(rng)
    if roll < 0.65:
        return f"{inner()} {rng.choice(OPERATORS)} {inner()}"
    if roll < 0.75:
        return f"{rng.choice('+-!~')}{inner()}"
    if roll < 0.83:
        return f"{inner()} ? {inner()} : {inner()}"
    return f"({inner()})[{inner()}]" if roll < 0.86 else f"({inner()})"


def shown(rng, expr):
    """Answers leave out the content of times and ads, so half are asked for as text."""
    return (f"string({expr})" if rng.random() < 0.3 else expr), None, None


def operators(rng):
    return shown(rng, nested(rng, value, rng.choice([1, 1, 2, 3])))


def builtins(rng):
    key = rng.choice(sorted(BUILTINS))
    known = BUILTINS[key]
    count = rng.randint(known.fewest_arguments, min(known.most_arguments, 4))
    count = rng.randrange(6) if rng.random() < 0.08 else count
    count = max(count, UNREPEATABLE.get(key, -1) + 1)
    wanted = [rng.choice([STRINGS, STRINGS, INTEGERS, REALS, TIMES])] * count
    arguments = [rng.choice(kind) if rng.random() < 0.6 else value(rng) for kind in wanted]
    if key in ("member", "identicalmember", "anycompare", "allcompare", "quantize") and count > 1:
        arguments[1] = list_of(rng, lambda: rng.choice(wanted[0]) if count > 2 else scalar(rng))
    if key in ("sum", "avg", "min", "max") and count:
        arguments[0] = list_of(rng, lambda: rng.choice(rng.choice([INTEGERS, REALS, OTHERS])))
    if key.endswith("compare") and count:
        arguments[0] = rng.choice(['"<"', '"<="', '"=="', '"!="', '"is"', '"isnt"', '"IS"', '">"'])
    return shown(rng, f"{known.name}({', '.join(arguments)})")


def _reference(rng):
    prefix = rng.choice(["", "", "", "MY.", "TARGET.", "TARGET.", "other.", "self.", "n.", "l."])
    if rng.random() < 0.08:
        prefix = rng.choice(["TARGET.n.", "TARGET.TARGET.", "MY.n.", "n.parent.", "n.TARGET."])
    return prefix + rng.choice("aabbcdAln")


def _scoped(rng, depth):
    def inner():
        return _scoped(rng, depth - 1)

    if depth <= 0:
        return _reference(rng) if rng.random() < 0.7 else rng.choice([*INTEGERS[:6], "undefined"])
    ads = rng.choice(["l", "TARGET.l", "MY.l", "{n}", "{n, TARGET.n}"])
    return rng.choice([
        lambda: f"({inner()} {rng.choice(['+', '?:', '&&', '||', '=?=', '<'])} {inner()})",
        lambda: f"({inner()} + {inner()})",
        lambda: _scoped(rng, 0),
        lambda: f"{rng.choice(['countMatches', 'evalInEachContext'])}({inner()}, {ads})",
        lambda: f"{rng.choice(['sum', 'size', 'max', 'isUndefined'])}({_reference(rng)})",
        lambda: f"{rng.choice(['unparse', 'unresolved'])}({rng.choice('abcd')})",
        lambda: f'eval("{_reference(rng)}")',
        lambda: f"{ads}[{rng.randrange(2)}]{rng.choice(['', '.a'])}",
        lambda: f'{rng.choice(["n", "MY", "TARGET", "TARGET.n"])}["{rng.choice("abc")}"]',
        lambda: f"[a = {inner()}; b = {inner()}].{rng.choice('abc')}",
    ])()  # fmt: skip


def _ad(rng, depth=1):
    entries = [f"{name} = {_scoped(rng, rng.randrange(2))}" for name in rng.sample("abcd", 2)]
    if depth and rng.random() < 0.7:
        entries.append(f"n = {_ad(rng, 0)}")
    if depth and rng.random() < 0.7:
        items = [lambda: "n", lambda: _ad(rng, 0), lambda: _scoped(rng, 0)]
        entries.append(f"l = {list_of(rng, lambda: rng.choice(items)())}")
    return "[" + "; ".join(entries) + "]"


def scopes(rng):
    return _scoped(rng, rng.randrange(3)), _ad(rng), _ad(rng) if rng.random() < 0.8 else None


PATTERN_PARTS = r"""
    a b A . .* a+ b? x* ^ $ | (a) (b)? (.) (a|b) () [a-c] [^a] [[:alpha:]] \d+ \w \s \b \h \Z \z
    \A \Qa.\E (?i) (?<n>a) \1 (?=b) (?<!a) a{2} a{,2} a*? a++ \x41 \x{61} \xc3 \101 é [é] \K ( )
    [ * \ \u0041 \U \n \R \G # (?:a|) \p{L} (*UTF) \C \e \xg
""".split()
SUBJECTS = ["", "a", "ab", "abc", "aab", "AB", "a.b", "a b", "a\nb\n", "b12", "é", "baab", "a,b"]


def _quoted(text):
    return '"' + text.replace("\\", "\\\\").replace("\n", "\\n") + '"'


def patterns(rng):
    pattern = _quoted("".join(rng.choices(PATTERN_PARTS, k=rng.randint(1, 3))))
    subject, other = (_quoted(text) for text in rng.sample(SUBJECTS, 2))
    new = _quoted(rng.choice(["", "-", r"<\1>", r"\0\0", r"\2\1", "\\", r"\\1", "$1"]))
    options = rng.choice(["", "", *[f', "{flags}"' for flags in "i m s x I g f fg ims".split()]])
    return rng.choice([
        f"regexp({pattern}, {subject}{options})",
        f"regexpMember({pattern}, {{{subject}, {other}}}{options})",
        f'stringList_regexpMember({pattern}, {subject}, ", "{options})',
        *[f"{name}({pattern}, {subject}, {new}{options})"
          for name in ("regexps", "replace", "replaceAll")],
    ]), None, None  # fmt: skip


TOKENS = r"""
    0 1 7 01 00 1. .5 1.5 e E e3 e+ 0x1F 10K 99999999999999999999 1e999 - - + ! ~ * / % a b _ x1
    true TRUE error undefined is isnt IS " "a" "\101" "\8" "\400" "\d" "\0" "\"" ' 'a' '' \ . ,
    ; : ? ?: = == =?= =!= =? != < <= << >>> & && | || ( ) ( ) { } [ ] [a=1] {1} /* */ /**/ // #
    $ @ é size( strcat(
""".split()


def lexing(rng):
    tokens = rng.choices(TOKENS, k=rng.randint(1, 4))
    if rng.random() < 0.5:
        sound = rng.choice(
            [
                "strcat ( 1 , 2 )",
                "[ a = 1 ; b = a ] . b",
                "{ 1 , 2 } [ 0 ]",
                "a ?: 1 - 2",
                "true ? 1 : 2",
                "1 + 2.5",
                '"a" == "b"',
            ]
        ).split()
        cut = rng.randrange(len(sound) + 1)
        tokens = sound[:cut] + tokens[: rng.randrange(2)] + sound[cut + rng.randrange(2) :]
    return "".join(token + rng.choice(["", "", " ", "\n"]) for token in tokens), "[a = 3]", None


def times(rng):
    def digits(*choices):
        return rng.choice(choices)

    date = digits("2024-03-10", "20241103", "1969-12-31", "2023-02-30", "2038-01-10", "2024-07")
    clock = digits("", "T02:30:00", " 01:30", "T235960", "T12", "T12:00:00.5")
    moment = f'absTime("{date}{clock}{digits("", "", "Z", "+05:30", "-0800", " +01:00", "x")}")'
    pieces = ["1", "02", "90", "1.5", "d", "h", "m", "s", ":", ":", "+", "-", " "]
    span = f'relTime("{"".join(rng.choices(pieces, k=rng.randint(1, 6)))}")'
    time = rng.choice([moment, moment, span, rng.choice(TIMES), f"{moment} - {rng.choice(TIMES)}"])
    call = digits("", "int", "splitTime", "formatTime", "getHours", "getDayOfWeek", "getSeconds")
    return f"string({call}({time}))", None, None


GENERATORS = [operators, builtins, scopes, patterns, lexing, times]
