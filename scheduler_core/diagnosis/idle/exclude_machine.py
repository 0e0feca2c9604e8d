"""The clause that keeps a job off one startd: putting it into Requirements, and taking it out."""

from scheduler_core.classad import Expr, to_text
from scheduler_core.classad.syntax import tree
from scheduler_core.classad.syntax.printer import print_tree
from scheduler_core.model import Job, Snapshot


def requirements_of(job: Job) -> Expr:
    return job.ad.get("Requirements", Expr("true"))


def clause_against(snapshot: Snapshot, startd: str) -> Expr:
    """By its host, unless that would shut out another startd too."""
    host = next(slot.machine for slot in snapshot.slots if slot.startd == startd)
    if all(slot.startd == startd for slot in snapshot.slots if slot.machine == host):
        return Expr(f"TARGET.Machine =!= {to_text(host)}")
    return Expr(f"splitSlotName(TARGET.Name)[1] =!= {to_text(startd)}")


def with_clause(requirements: Expr, clause: Expr) -> Expr:
    return Expr(f"({print_tree(requirements.tree)}) && {clause}")


def without_clause(requirements: Expr, clause: Expr) -> Expr | None:
    """All else stays as it is. None if the clause is no longer one that the whole depends on."""
    text, wanted = requirements.text, print_tree(clause.tree)
    pending = [] if requirements.problem else [requirements.tree]
    while pending:
        chain = tree.bare(pending.pop())
        if not (isinstance(chain, tree.Chain) and chain.operators[0] == "&&"):
            continue
        # From the right, where ours was put, in case a person has written the same further in.
        for ours in reversed(chain.operands):
            if print_tree(tree.bare(ours)) == wanted:
                rest = [each for each in chain.operands if each is not ours]
                if len(rest) == 1 and isinstance(rest[0], tree.Parens):
                    rest = [rest[0].inner]
                kept = " && ".join(text[each.start : each.end] for each in rest)
                return Expr(text[: chain.start] + kept + text[chain.end :])
        pending.extend(chain.operands)
    return None
