"""The shared inputs that once gave a wrong result."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from support.helpers import SHARED

MENDED = """own_task_default_grader order_left_unsaid several_right_answers forge_false_join test_case_reaches_files
    dump_reaches_files private_database_made_readable export_gives_the_answer import_copies_secrets supabase_dump
    app_collation forced_row_security rate_limit_ends_episode tools_need_responses slip_taken_for_setup
    overflow_names_a_limit_never_sent call_as_text_scored_zero open_model_call_formats query_destroys_data
    smuggled_write_voids_follow_up phase1_rigs_follow_up temp_table_blinds_twins view_alias_breaks_follow_up
    write_side_effects big_table_partial_write fts_internals_compared cast_mended_by_rewrite view_bomb_masks
    huge_json_number_fails slow_refusal clock_pays_nothing"""


@pytest.mark.shared
@pytest.mark.postgres
@pytest.mark.parametrize("cases", [[], MENDED.split()], ids=["earlier", "new"])
def test_every_fault_case_holds(cases):
    command = {"BIRD_INTERACT": str(Path(sys.executable).with_name("bird-interact"))}
    folders = [SHARED / "faults" / "new" / name for name in cases]
    done = subprocess.run(
        [sys.executable, SHARED / "faults" / "try", *folders], capture_output=True, env=os.environ | command
    )
    assert done.returncode == 0, done.stdout.decode()
