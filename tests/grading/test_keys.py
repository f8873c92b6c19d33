"""What foreign keys do, and when constraints are checked."""

import pytest
from support.helpers import ENGINES
from support.orders import shop_environment, tells_them_apart

from bird_interact.grading.writes.request_words import speaks_of

FAVOURITE = "ALTER TABLE buyers ADD favourite integer REFERENCES items (id) {}"
LATE = "DEFERRABLE INITIALLY DEFERRED"


@pytest.fixture(scope="module", params=ENGINES)
async def env(request, tmp_path_factory):
    async with shop_environment(tmp_path_factory.mktemp("shop"), request.param) as opened:
        yield opened


@pytest.mark.parametrize(
    ("words", "right", "wrong", "same"),
    [
        ("with ON DELETE RESTRICT", "ON DELETE RESTRICT", "ON DELETE CASCADE", "ON UPDATE CASCADE"),
        ("and a favourite cannot be removed", "", "ON DELETE SET NULL", "ON DELETE RESTRICT"),
        ("with ON UPDATE CASCADE", "ON UPDATE CASCADE", "ON DELETE CASCADE", "ON UPDATE CASCADE ON DELETE SET NULL"),
        (
            "checked when the transaction ends",
            LATE,
            "; CREATE VIEW v AS SELECT 'deferrable initially deferred' AS x",
            f"ON UPDATE CASCADE {LATE}",
        ),
    ],
)
async def test_a_foreign_key_acts_as_the_request_says(env, words, right, wrong, same):
    request = f"Add a column favourite to buyers, a foreign key to items, {words}."
    assert await tells_them_apart(env, request, FAVOURITE, right, wrong, same)


@pytest.mark.parametrize("env", ["postgres"], indirect=True)
@pytest.mark.postgres
@pytest.mark.parametrize("wrong", ["UNIQUE (name)", f"UNIQUE (name) {LATE}, ADD UNIQUE (name)"])
async def test_each_constraint_that_is_to_wait_does(env, wrong):
    form = f"ALTER TABLE items ADD UNIQUE (of_order, pieces) {LATE}; ALTER TABLE buyers ADD {{}}"
    request = "Make buyers' names unique, and an order's pieces. Postpone both checks."
    ways = f"UNIQUE (name) {LATE}", wrong, "UNIQUE (name) INITIALLY DEFERRED"
    assert await tells_them_apart(env, request, form, *ways)


@pytest.mark.parametrize("env", ["sqlite"], indirect=True)
@pytest.mark.parametrize("wrong", [f"NOT {LATE}", f"CHECK (favourite <> '{LATE.lower()}')"])
async def test_words_alone_defer_nothing(env, wrong):
    request = "Add a column favourite to buyers, a deferred foreign key to items."
    assert await tells_them_apart(env, request, FAVOURITE, LATE, wrong, LATE.lower())


@pytest.mark.parametrize(
    "words", ["when a buyer_id changes, they follow", "updates to buyers.buyer_id carry over", "on update too"]
)
def test_a_request_speaks_of_a_changed_key(words):
    assert speaks_of("on update", words)


@pytest.mark.parametrize("words", ["Change the foreign key to buyers", "Update the constraint on orders.buyer_id"])
def test_changing_the_rule_is_no_change_of_a_key(words):
    assert not speaks_of("on update", words)


async def test_a_key_that_refers_to_a_parent_is_given_and_not_numbered(env):
    form = "CREATE TABLE my_ratings (of_order {} REFERENCES orders (id), stars integer NOT NULL)"
    ways = "integer PRIMARY KEY", "integer NOT NULL", "int NOT NULL UNIQUE"
    assert await tells_them_apart(env, "Make my_ratings. An order must have at most one.", form, *ways)


async def test_a_partial_index_may_be_spelt_otherwise(env):
    form, ways = "CREATE INDEX i ON orders (buyer) WHERE {}", ("sent IS NULL", "sent NOTNULL", "orders.sent ISNULL")
    assert await tells_them_apart(env, "Index the buyers of unsent orders.", form, *ways)
