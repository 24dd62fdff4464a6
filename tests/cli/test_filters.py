"""`mask` and `envelope write`, which read standard input."""

from tests.support.repo import Repo


def test_the_filters_work_outside_a_repository(tmp_path):
    outside = Repo(tmp_path)
    outside.env["MY_TOKEN"] = "very-private-words"
    document = '{"dispatchId": "d-0123456789ab", "summary": "very-private-words", "overflow": []}'

    assert outside.plain("mask", stdin="a very-private-words b").out == "a [masked] b"
    outside.agentkit("envelope", "write", "--kind", "result", "--dir", ".", stdin=document)
    assert outside.read("dispatch-envelopes/d-0123456789ab.result.json") == (
        '{"dispatchId":"d-0123456789ab","overflow":[],"summary":"[masked]"}'
    )
