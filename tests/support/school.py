"""A small database, for both engines, on which many wrong answers are right by luck."""

SCHOOL = """
CREATE TABLE clubs (code text PRIMARY KEY, title text NOT NULL);
CREATE TABLE pupils (id integer PRIMARY KEY, name text, age integer, height numeric(4, 1), club text, notes json);
CREATE TABLE marks (
    id integer PRIMARY KEY, pupil integer REFERENCES pupils (id), term integer, day date,
    score integer CHECK (score BETWEEN 0 AND 100));
CREATE TABLE friends (one integer REFERENCES pupils (id), other integer REFERENCES pupils (id),
    PRIMARY KEY (one, other));
INSERT INTO clubs VALUES ('CH', 'Chess'), ('RW', 'Rowing'), ('DR', 'Drama');
INSERT INTO pupils VALUES
    (1, 'Kyle', 17, 181.5, 'CH', '{"absences": 7}'), (2, 'Lena', 12, 150.2, 'CH', '{"absences": 0}'),
    (3, 'Mira', 13, 155.4, 'RW', '{"absences": 2}'), (4, 'Noor', 16, 170.1, 'RW', '{"absences": 9}'),
    (5, 'Omar', 18, 188.3, 'DR', '{"absences": 1}'), (6, 'Pia', 11, 141.6, 'DR', '{"absences": 2}'),
    (7, 'Rafa', 11, 144.9, 'CH', '{"absences": 6}'), (8, 'Sven', 19, 160.7, 'RW', '{"absences": 0}');
INSERT INTO marks VALUES
    (1, 1, 1, '2024-01-10', 91), (2, 1, 2, '2024-04-12', 78), (3, 1, 3, '2024-07-03', 100), (4, 1, 1, '2024-01-22', 64),
    (5, 2, 1, '2024-01-10', 45), (6, 2, 2, '2024-04-15', 58), (7, 3, 3, '2024-07-05', 78), (8, 4, 2, '2024-04-12', 83),
    (9, 5, 1, '2024-02-02', 37), (10, 6, 3, '2024-07-03', 69), (11, 7, 2, '2024-05-20', 72),
    (12, 8, 3, '2024-06-28', 55);
INSERT INTO friends VALUES (1, 2), (2, 3), (3, 1), (1, 4), (2, 5), (6, 2);
"""


def school_folder(parent):
    (parent / "school").mkdir()
    (parent / "school" / "school.sql").write_text(SCHOOL)
    return parent
