"""Where a request expects equal values, twins have them, though the real ones all differ."""

import pytest
from support.helpers import ENGINES
from support.orders import reasons, shop_environment, tells_them_apart

from bird_interact.grading.twins.tie_words import expects_repeats, keeps_ties

LARGEST = "SELECT id FROM orders o WHERE total = (SELECT max(total) FROM orders WHERE buyer = o.buyer)"
FIRST = "SELECT id FROM (SELECT id, {}() OVER (PARTITION BY buyer ORDER BY total DESC) AS n FROM orders) x WHERE n = 1"
BY_SUM = (
    "SELECT buyer FROM (SELECT buyer, rank() OVER (ORDER BY sum(total) DESC) AS n FROM orders GROUP BY 1) x WHERE n = 1"
)


@pytest.fixture(scope="module", params=ENGINES)
async def env(request, tmp_path_factory):
    async with shop_environment(tmp_path_factory.mktemp("shop"), request.param) as opened:
        yield opened


@pytest.mark.parametrize(
    ("words", "right", "wrong", "same"),
    [
        ("Each buyer's largest order. On a tie, list all.", LARGEST, FIRST.format("row_number"), FIRST.format("rank")),
        (
            "Each buyer's largest order. On a tie, list all.",
            LARGEST,
            "SELECT id FROM orders WHERE total IN (SELECT max(total) FROM orders GROUP BY buyer)",
            "SELECT id FROM orders WHERE (buyer, total) IN (SELECT buyer, max(total) FROM orders GROUP BY buyer)",
        ),
        (
            "The second highest distinct total.",
            "SELECT max(total) FROM orders WHERE total < (SELECT max(total) FROM orders)",
            "SELECT total FROM orders ORDER BY total DESC LIMIT 1 OFFSET 1",
            "SELECT DISTINCT total FROM orders ORDER BY total DESC LIMIT 1 OFFSET 1",
        ),
        (
            "How many different totals are there?",
            "SELECT count(DISTINCT total) FROM orders",
            "SELECT count(*) FROM orders",
            "SELECT count(*) FROM (SELECT total FROM orders GROUP BY total) x",
        ),
        (
            "Who spent the most? Include ties.",
            BY_SUM,
            "SELECT buyer FROM orders GROUP BY 1 ORDER BY sum(total) DESC LIMIT 1",
            BY_SUM.replace("rank", "dense_rank"),
        ),
    ],
)
async def test_a_slip_on_ties_is_refused(env, words, right, wrong, same):
    assert await tells_them_apart(env, words, "{}", right, wrong, same)


async def test_ties_in_a_formula_are_tried(env):
    form, by_score = "SELECT id, {} FROM orders o", "OVER (ORDER BY total * 2 + 1)"
    ways = f"rank() {by_score}", f"row_number() {by_score}", "(SELECT 1 + count(*) FROM orders WHERE total < o.total)"
    assert await tells_them_apart(env, "Rank them by their score, with gaps after ties.", form, *ways)


async def test_an_answer_may_rely_on_unlike_values_where_the_request_is_silent(env):
    assert await reasons(env, "Each buyer's largest order.", LARGEST, FIRST.format("row_number")) == ["passed"]


@pytest.mark.parametrize(
    ("words", "expects", "keeps"),
    [
        ("The top 3, including ties.", True, True),
        ("If several tie on price, list them all.", True, True),
        ("If two orders share that date, take the later.", True, False),
        ("Break ties by name, and show all columns.", True, False),
        ("On a tie, return all their ids.", True, True),
        ("The dearest, with ties broken by name.", True, False),
        ("If there is a tie, any one will do, no need to list them all.", False, False),
        ("How many different prices are there?", True, False),
        ("How many different crops has the one with the highest price?", False, False),
        ("Those whose state is equal to 'paid', if two or more.", False, False),
    ],
)
def test_what_a_request_says_of_ties(words, expects, keeps):
    assert (expects_repeats(words, "unit_price"), keeps_ties(words)) == (expects, keeps)


async def test_rows_that_move_to_a_bound_make_no_tie_in_a_unique_column(env):
    form = "SELECT id, {}() OVER (ORDER BY total) FROM orders WHERE {}"
    sqls = form.format("rank", "abs(total - 100) <= 40"), form.format("row_number", "total BETWEEN 60 AND 140")
    assert await reasons(env, "Rank those within 40 of 100.", *sqls) == ["passed"]


async def test_requested_ties_are_tried_whatever_words_drop_them(env):
    form = "SELECT {} FROM orders o WHERE placed = (SELECT min(placed) FROM orders WHERE buyer = o.buyer) {}"
    sqls = form.format("id", ""), form.format("min(id)", "GROUP BY buyer"), form.format("id", "GROUP BY id")
    found = await reasons(env, "Each buyer's earliest order. Keep all ties.", *sqls)
    assert found == ["wrong_on_twin", "passed"]
