"""The DAG reader."""

import pytest

from scheduler_core.files.dag import read_dag

FLOW = """\
Parent A \\
  # among continued lines
  CHILD B C
JOB A a.sub DIR "first step"
INCLUDE more
RETRY ALL_NODES 1
RETRY B 3
VARS B name="say \\"hi\\"" n=2
FINAL Last a.sub
"""


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_nodes_with_their_parents_and_retries(tmp_path, newline):
    (tmp_path / "flow").write_text("# a flow\n" + FLOW, "utf-8-sig", newline=newline)
    (tmp_path / "more").write_text("JOB B b.sub\nSUBDAG EXTERNAL C c.dag\n")
    dag = read_dag(tmp_path / "flow")
    assert dag.problems == []

    def parents(name):
        return [p for each in dag.dependencies if name in each.children for p in each.parents]

    assert [(n.name, n.kind, n.file, parents(n.name), n.retries) for n in dag.nodes.values()] == [
        ("A", "JOB", "a.sub", [], 1),
        ("B", "JOB", "b.sub", ["A"], 3),
        ("C", "SUBDAG", "c.dag", ["A"], 1),
        ("Last", "FINAL", "a.sub", [], 0),
    ]
    assert (dag.nodes["A"].folder, dag.nodes["A"].place.line) == (tmp_path / "first step", 5)
    assert dag.nodes["B"].variables == {"name": 'say "hi"', "n": "2"}


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("JOB A a\nPARENT A CHILD A", 2, "A -> A"),
        ("JOB A a\nINCLUDE flow", 2, "included again"),
        ("JOB A a\nINCLUDE none\nPARENT A CHILD B", 2, "no file"),
        ("JOB A\nJOB B b\nPARENT A CHILD B", 1, "NAME FILE"),
    ],
)
def test_one_fault_gives_one_problem(tmp_path, text, line, words):
    (tmp_path / "flow").write_text(text)
    (problem,) = read_dag(tmp_path / "flow").problems
    assert problem.place.line == line and words in problem.problem
