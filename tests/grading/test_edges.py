"""The search finds the very values between which a test changes its mind, wherever they are."""

from datetime import date, datetime, timedelta

from hypothesis import given, settings
from hypothesis import strategies as st

from bird_interact.core.schema import Column
from bird_interact.grading.twins.edges import EdgeSearch
from bird_interact.profiling.domains import Domain
from bird_interact.profiling.scales import scale_of

TIMES = ["2024-03-05 09:30:12", "2024-11-20 17:00:45"]
MOMENTS = st.datetimes(datetime(2015, 1, 1), datetime(2033, 1, 1)).map(lambda moment: moment.replace(microsecond=0))


async def edges(cells, test, reads_the_clock=False):
    domain = Domain(Column("c", "c", "", "other"), cells, is_text=False)
    scale = scale_of(domain)

    async def ask(values):
        return {value: {0: test(value)} for value in values}

    found = await EdgeSearch(domain, scale, ask, reads_the_clock).edges([], [], is_ordering=True)
    return [(scale.value(low), scale.value(high)) for low, high in found[0]]


@settings(max_examples=40)
@given(MOMENTS)
async def test_a_bound_on_times_is_found_to_the_second(bound):
    assert await edges(TIMES, lambda cell: cell >= str(bound)) == [(str(bound - timedelta(seconds=1)), str(bound))]


@settings(max_examples=40)
@given(st.dates(date(2015, 1, 1), date(2033, 1, 1)))
async def test_no_time_of_day_is_made_up_where_all_are_midnight(bound):
    found = await edges(["2024-03-05T00:00:00Z", "2024-11-20T00:00:00Z"], lambda cell: cell >= str(bound))
    assert found == [(f"{bound - timedelta(1)}T00:00:00Z", f"{bound}T00:00:00Z")]


@settings(max_examples=40)
@given(st.integers(1, 86_398))
async def test_an_edge_that_moves_with_the_clock_has_the_same_sides_all_day(seconds):
    bound = str(datetime(2024, 6, 1) + timedelta(seconds=seconds))
    assert await edges(TIMES, lambda cell: cell >= bound, True) == [("2024-06-01 00:00:00", "2024-06-01 23:59:59")]


@settings(max_examples=40)
@given(st.integers(2, 9_000))
async def test_a_bound_on_numbers_is_found_to_their_last_place(cents):
    assert await edges([1.25, 30.5], lambda cell: round(cell * 100) >= cents) == [((cents - 1) / 100, cents / 100)]
