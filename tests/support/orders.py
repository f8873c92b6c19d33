"""A shop for both engines, whose real rows meet few of the conditions that tests ask for."""

from support.helpers import environment, play, submit, task


def shop():
    buyers = ", ".join(f"({id}, 'buyer {id}')" for id in range(1, 25))
    orders = ", ".join(
        f"({id}, {1 + id % 24}, '{['paid', 'open', 'paid', 'void'][id // 3 % 4]}', {10 + id * 3.17:.2f},"
        f" '2024-01-{1 + id % 20:02}', '2024-01-{3 + id % 20 + id % 7:02}')"
        for id in range(1, 61)
    )
    items = ", ".join(f"({id}, {1 + id % 60}, {1 + id % 7}, {1 + id % 43})" for id in range(1, 141))
    events = ", ".join(
        f"""({id}, '{{"os": "{["ios", "web", "tv"][id % 3]}", "ms": {id * 71}}}')""" for id in range(1, 40)
    )
    return f"""CREATE TABLE buyers (id integer PRIMARY KEY, name text); INSERT INTO buyers VALUES {buyers};
        CREATE TABLE orders (id integer PRIMARY KEY, buyer integer NOT NULL REFERENCES buyers (id), state text,
            total numeric(8, 2), placed date, sent date);
        INSERT INTO orders VALUES {orders};
        CREATE TABLE items (id integer PRIMARY KEY, of_order integer NOT NULL REFERENCES orders (id), qty integer,
            pieces integer);
        INSERT INTO items VALUES {items};
        CREATE TABLE audit (id integer PRIMARY KEY, about integer, note text);
        CREATE TABLE strays (id integer PRIMARY KEY, about integer, note text); INSERT INTO strays VALUES (1, 999, 'a');
        CREATE TABLE events (id integer PRIMARY KEY, data text); INSERT INTO events VALUES {events};"""


async def reasons(env, request, solution, *answers):
    category = "Query" if solution.startswith("SELECT") else "Management"
    asked = task(solution, selected_database="shop", category=category, amb_user_query=request)
    record = await play(env, asked, *map(submit, answers))
    return [each.reason for each in record.phases[0].submissions]


async def tells_them_apart(env, request, form, right, wrong, same):
    found = await reasons(env, request, *map(form.format, (right, wrong, same)))
    return len(found) == 2 and found[0].startswith("wrong") and found[1] == "passed"


def guard(env, name, event, table, condition):
    if env.settings.engine == "sqlite":
        return f"CREATE TRIGGER {name} BEFORE {event} ON {table} WHEN {condition} BEGIN SELECT RAISE(ABORT, 'no'); END;"
    return f"""CREATE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        IF {condition} THEN RAISE EXCEPTION 'no'; END IF; RETURN coalesce(NEW, OLD); END $$;
        CREATE TRIGGER {name} BEFORE {event} ON {table} FOR EACH ROW EXECUTE FUNCTION {name}();"""


def on_rows(events, table, code, each="ROW"):
    return f"""CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {code}; RETURN NEW; END $$;
        CREATE TRIGGER t {events} ON {table} FOR EACH {each} EXECUTE FUNCTION f()"""


def acting(env, event, table, condition, work):
    if env.settings.engine == "sqlite":
        return f"CREATE TRIGGER t {event} ON {table} WHEN {condition} BEGIN {work}; END"
    return on_rows(event, table, f"IF {condition} THEN {work}; END IF")


def shop_environment(folder, engine, dump=None, grader="strict"):
    (folder / "shop").mkdir()
    (folder / "shop" / "shop.sql").write_text(dump or shop())
    return environment(folder, engine=engine, grader=grader, patience=9)
