"""The target's Rust tests come back, and nothing else does."""

import random

import pytest

from agentkit.core.judge.rust import names_of_tests, with_old_tests

CODE = [
    'fn a() -> &\'static str { "}" }',
    "fn b<'x>(c: &'x str) -> char { '{' }",
    'const C: &str = r#"#[cfg(test)] mod tests { "#;',
    "/* a /* nested } */ #[test] comment { */ struct D;",
    "// #[cfg(test)] {\nuse e::{f, g};",
    "static H: [u8; 2] = [b'\\'', b'\"'];",
    "const I: Point = Point { x: 1 };",
    "#[cfg(not(test))]\nfn j() {}",
    '#[cfg(any(test, feature = "k"))]\nfn k() {}',
    "macro_rules! m { () => { ; }; }",
    "impl D { const fn n(&self) {} }",
]
TESTS = [
    "#[cfg(test)]\nmod tests {{ #[test] fn t() {{ assert_eq!({}, 1); }} }}",
    "#[test]\n#[should_panic]\nfn alone() {{ f({}); }}",
    "#[tokio::test(start_paused = true)]\nasync fn later() {{ f({}); }}",
    '#[cfg(all(test, feature = "x"))]\npub(crate) mod more {{ const N: u8 = {}; }}',
    "#[cfg(test)]\nconst LIMIT: Size = Size {{ n: {} }};",
]


def source(items):
    return "".join(f"\n\n{item}" for item in items) + "\n"


@pytest.mark.parametrize("seed", range(40))
def test_the_result_has_the_new_code_and_the_old_tests(seed):
    rng = random.Random(seed)
    old_code, new_code = rng.sample(CODE, 5), rng.sample(CODE, 5)
    old_tests = [test.format(1) for test in rng.sample(TESTS, rng.randrange(4))]
    new_tests = [test.format(2) for test in rng.sample(TESTS, rng.randrange(4))]
    old, new = (
        source(rng.sample(items, len(items)))
        for items in (old_code + old_tests, new_code + new_tests)
    )

    merged = with_old_tests(old, new)

    assert sorted(merged.strip().split("\n\n")) == sorted(new_code + old_tests)
    assert with_old_tests(old, old) == old


def test_tests_go_back_into_their_own_module():
    old = "mod a { fn f() {} #[test] fn t() { f() } }\n"

    assert with_old_tests(old, "mod a { fn g() {} }\n") == old.replace("fn f()", "fn g()")


def test_a_crate_cannot_be_left_out_of_the_test_build():
    old = "#![no_std]\nfn f() {}\n"

    assert with_old_tests(old, "#![cfg(not(test))]" + old) == old


def test_names_come_from_code_only():
    text = '// #[test] fn no() {}\n#[test]\n#[ignore = "a;b"]\nfn yes() {}\nfn other() {}'

    assert names_of_tests(text) == {"yes"}
