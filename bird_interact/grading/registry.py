"""The graders by name. Those that rewrite SQL import sqlglot, which is slow, so each is imported when it is named."""

from bird_interact.core.settings import Settings, is_import_path
from bird_interact.grading.grader import Grader
from bird_interact.grading.official.grader import OfficialGrader
from bird_interact.processes.compute import Compute


def make_grader(name: str, settings: Settings, compute: Compute) -> Grader:
    if name == "official":
        return OfficialGrader(compute)
    if is_import_path(name):
        from bird_interact.grading.own import OwnGrader

        return OwnGrader(name, settings, compute)
    from bird_interact.grading.semantic import SemanticGrader
    from bird_interact.grading.strict import StrictGrader

    return StrictGrader(compute) if name == "strict" else SemanticGrader(compute)
