"""A failed check's message names the failing test, whichever runner printed it."""

import pytest

from agentkit.core.judge.failing_tests import describe

RULE = "=" * 70
SAMPLES = {
    "pytest": (
        """
=================================== FAILURES ===================================
----------------------------- Captured stdout call -----------------------------
FAILED inner.py::test_printed_by_a_test
=========================== short test summary info ============================
PASSED tests/test_a.py::test_fine
XFAIL tests/test_a.py::test_known
FAILED tests/test_a.py::test_split[a b - c] - AssertionError: assert [1] == [2]
SUBFAILED(i=1) tests/test_a.py::Cart::test_sum - AssertionError: None
SUBFAILED(i=2) tests/test_a.py::Cart::test_sum - AssertionError: None
ERROR tests/test_a.py::test_db - ValueError
make: *** [Makefile:2: test] Error 1""",
        "tests/test_a.py::test_split[a b - c] and 2 more",
    ),
    "pytest with no summary": (
        "ERROR app.py - retrying\n=== FAILURES ===\n____ test_sum ____\nFAILED b.py::test_printed",
        "test_sum",
    ),
    "pytest collection": (
        "=== short test summary info ===\nERROR tests/test_b.py\n1 error in 0.12s",
        "tests/test_b.py",
    ),
    "pytest xdist": (
        """
[gw1] [ 50%] FAILED tests/test_a.py::test_one[x]@db
=== short test summary info ===
FAILED tests/test_a.py::test_one[x]@db - assert 0""",
        "tests/test_a.py::test_one[x]",
    ),
    "pytest -rsP": (
        """
=== FAILURES ===
____ Cart.test_sum ____
_ _ _ _ _ _ _
=== PASSES ===
____ test_fine ____
=== short test summary info ===
SKIPPED [1] tests/test_a.py:3: later""",
        "Cart.test_sum",
    ),
    "unittest": (
        f"{RULE}\nFAIL: test_sum (shop.Cart.test_sum) (i=1)\n"
        f"{RULE}\nFAIL: test_sum (shop.Cart.test_sum) (i=2)\n"
        f"{RULE}\nERROR: test_tax (shop.Cart.test_tax)",
        "shop.Cart.test_sum and 1 more",
    ),
    "unittest 3.10": (f"{RULE}\nFAIL: test_sum (shop.Cart)", "shop.Cart.test_sum"),
    "unittest import": (
        f"{RULE}\nERROR: shop.tests (unittest.loader._FailedTest.shop.tests)",
        "shop.tests",
    ),
    "node spec": (
        """
▶ parser
  ✖ reads (empty) (0.38ms)
✖ parser (3.05ms)
✖ failing tests:

test at a.mjs:2:86
✖ later (0.15ms) # TODO
test at a.mjs:2:40
✖ reads (empty) (0.38ms)""",
        "reads (empty)",
    ),
    "node TAP": (
        """
    ok 1 - fine
    not ok 2 - later # TODO
    not ok 3 - reads \\#1
      ---
      failureType: 'testCodeFailure'
      ...
    1..3
not ok 1 - parser
  ---
  duration_ms: 3.1
  type: 'suite'
  location: '/app/a.mjs:2:1'
  failureType: 'subtestsFailed'""",
        "reads #1",
    ),
    "jest": (
        """
PASS c.test.js
  ● Console
FAIL a.test.js
  ● parser > reads empty
FAIL b.test.js (5.1 s)
  ● Test suite failed to run
Test Suites: 2 failed, 1 passed, 3 total""",
        "parser > reads empty and 1 more",
    ),
    "jest import": (
        "FAIL web b.test.js (5.1 s)\n  ● Test suite failed to run\nTest Suites: 1 failed, 1 total",
        "b.test.js",
    ),
    "vitest": (
        " FAIL  a.test.js > parser > reads empty\nError: x\n FAIL  b.test.js [ b.test.js ]",
        "a.test.js > parser > reads empty and 1 more",
    ),
    "turbo": ("@shop/web:test:  FAIL  a.test.js > sums", "a.test.js > sums"),
    "mocha": (
        """
  2) top
  2 failing

  1) parser
       deep
         reads empty:
     Error: x

  2) top:
     Error: z""",
        "parser > deep > reads empty and 1 more",
    ),
    "go": (
        """
--- FAIL: TestA (0.00s)
    --- PASS: TestA/fine (0.00s)
    --- FAIL: TestA/x_y (0.00s)
--- SKIP: TestB (0.00s)
--- FAIL: TestC (0.00s)""",
        "TestA/x_y and 1 more",
    ),
    "cargo": (
        """
failures:

---- tests::a stdout ----
    printed by the test

failures:
    tests::a
    src/lib.rs - f (line 1)

test result: FAILED. 1 passed; 2 failed
error: 1 target failed:
    `--lib`""",
        "tests::a and 1 more",
    ),
    "nextest": (
        """
  TRY 1 FAIL [   0.003s] shop t::unsteady
     Summary [   0.021s] 3 tests run: 1 passed (1 flaky), 2 failed
   FLAKY 2/3 [   0.002s] shop t::unsteady
  TRY 3 FAIL [   0.002s] (2/3) shop t::sums
     SIGSEGV [   0.100s] (3/3) shop t::crashes""",
        "shop t::sums and 1 more",
    ),
    "rspec": (
        "Pending:\n  1) Cart waits\nFailed examples:\n\nrspec ./spec/cart_spec.rb:4 # Cart sums",
        "./spec/cart_spec.rb:4 # Cart sums",
    ),
    "minitest": (
        """
  1) Skipped:
CartTest#test_later [test/cart_test.rb:3]:
  2) Failure:
CartTest#test_sum [test/cart_test.rb:9]:
Error:
CartTest#test_tax:""",
        "CartTest#test_sum and 1 more",
    ),
    "phpunit": (
        """
There was 1 failure:

1) Shop\\CartTest::testSum with data set #2 (1, 2)
--
There was 1 skipped test:

1) Shop\\CartTest::testLater""",
        "Shop\\CartTest::testSum with data set #2",
    ),
    "maven": (
        """
[ERROR] Failures:
[ERROR]   CartTest.sums:12 expected: <1> but was: <2>
[ERROR] Errors:
[ERROR] shop.CartTest.taxes
[ERROR]   Run 1: CartTest.taxes:20 NullPointer
[WARNING] Flakes:
[WARNING] shop.CartTest.unsteady
[ERROR]   Run 1: CartTest.unsteady:30
[ERROR] Tests run: 3, Failures: 1, Errors: 1, Skipped: 0, Flakes: 1
[ERROR] org.apache.maven.BuildFailure""",
        "CartTest.sums and 1 more",
    ),
    "gradle": (
        "> Task :test FAILED\nCartTest > later() SKIPPED\nCartTest > sums() FAILED\nBUILD FAILED",
        "CartTest > sums()",
    ),
    "dotnet": (
        "  Skipped Shop.Later [1 ms]\n  Failed Shop.Sums(n: 2) [< 1 ms]\nFailed!  - Failed: 1",
        "Shop.Sums(n: 2)",
    ),
    "ctest": (
        "The following tests did not run:\n\t  3 - off (Disabled)\n\n"
        "The following tests FAILED:\n\t  2 - bad one (Failed)\n\t  4 - slow (Timeout)  fast",
        "bad one and 1 more",
    ),
    "bats": ("1..3\nok 1 fine\nok 2 later # skip\nnot ok 3 bad one in 12ms", "bad one"),
    "prove": ("#   Failed (TODO) test 'later'\n#   Failed test 'sums'", "sums"),
    "scripts": ("XFAIL: tests/known.sh\nFAILED: tests/hello.sh", "tests/hello.sh"),
}


def test_each_runner_has_its_failing_test_named():
    found = {runner: describe(output) for runner, (output, _) in SAMPLES.items()}

    assert found == {runner: name for runner, (_, name) in SAMPLES.items()}


def test_colours_and_crlf_make_no_difference():
    for output, name in SAMPLES.values():
        coloured = "".join(f"\x1b[31m{line}\x1b[0m\r\n" for line in output.split("\n"))
        assert describe(coloured) == name


@pytest.mark.parametrize(
    "output",
    [
        "",
        "src/a.py:1:1: F401 `os` imported but unused\nmake: *** [lint] Error 1",
        "✖ 3 problems (3 errors, 0 warnings)",
        "ERROR    root:app.py:3 cannot reach db::main\nERROR: retry (later)",
        "FAILED: tests/a.o\nninja: build stopped",
        "FAIL\tshop [build failed]",
        "To fix this:\n  1) install it:\n  ● or do not",
        "not ok 1 - later # TODO\nnot ok 2",
    ],
)
def test_other_output_names_no_test(output):
    assert describe(output) is None


def test_the_count_is_a_minimum_if_the_start_of_the_list_may_be_lost():
    log = "a line of the log\n" * 500
    go = f"--- FAIL: HalfALine (0s)\n{log}--- FAIL: TestA (0s)\n--- FAIL: TestB (0s)"
    summary = f"{log}=== short test summary info ===\nFAILED a.py::one\nFAILED a.py::two"

    assert describe(go) == "TestA and at least 1 more"
    assert describe(summary) == "a.py::one and 1 more"


def test_a_long_name_keeps_its_start_and_its_end():
    name = describe(f"FAILED tests/{'deep/' * 60}a.py::test_sum")

    assert (len(name), name[:6], name[-14:]) == (120, "tests/", "a.py::test_sum")
