# What makes a task hard. Each list has a value for each level, from 1 to 10. levels.py says what they mean.
levels:
  weight:    [3,    9,    15,   18,   17,   13,   10,   7,    4,    4]
  tier:      [Easy, Easy, Easy, Medium, Medium, Medium, Medium, Hard, Hard, Hard]
  depth:     [1,    1,    2,    2,    2,    2,    3,    4,    5,    5]
  terms:     [0,    0,    0,    0,    0,    1,    1,    1,    2,    2]
  filters:   [1,    2,    2,    2,    2,    2,    2,    2,    3,    3]
  outputs:   [1,    1,    2,    2,    2,    2,    3,    3,    3,    4]
  doubts:    [1,    3,    4,    4,    4,    5,    5,    5,    5,    6]
  knowledge: [0.5,  0.9,  1,    1,    1,    1,    1,    1,    1,    1]
  hidden:    [1,    0.9,  0.95, 0.95, 0.95, 0.95, 0.95, 0.95, 0.95, 1]
  chain:     [0,    0,    0.9,  0.9,  0.9,  0.9,  0.9,  0.9,  0.9,  0.9]
  finished:  [0,    0.6,  0.7,  0.7,  0.7,  0.8,  0.8,  0.8,  0.8,  0.8]
  loose:     [0,    0.55, 0.7,  0.75, 0.75, 0.75, 0.75, 0.75, 0.75, 0.75]
  vague:     [1,    0.85, 0.85, 0.85, 0.85, 0.85, 0.85, 0.85, 0.85, 0.85]
  far:       [0,    0.2,  0.2,  0.3,  0.4,  0.5,  0.5,  0.6,  0.7,  0.8]
  staged:    [0,    0,    0.1,  0.15, 0.3,  0.4,  0.7,  0.9,  1,    1]
  ordered:   [0,    0.95, 1,    1,    1,    1,    1,    1,    1,    1]
  rounded:   [0,    0.95, 1,    1,    1,    1,    1,    1,    1,    1]
  unstated:  [0,    0.95, 0.95, 0.95, 0.95, 0.95, 0.95, 0.95, 0.95, 0.95]
  idioms:    [0,    0.35, 0.45, 0.5,  0.55, 0.6,  0.6,  0.65, 0.7,  0.7]
  extras:    [0,    0,    0.1,  0.15, 0.2,  0.25, 0.3,  0.4,  0.5,  0.6]

# How often each kind of task is drawn, at each level. Where the engine has functions, their share comes out of the triggers'.
kinds:
  listing:       [50, 34, 26, 22, 20, 18, 17, 16, 16, 16]
  total:         [25, 12, 8,  5,  4,  3,  3,  2,  2,  2]
  summary:       [10, 22, 25, 25, 25, 25, 24, 24, 24, 24]
  unmatched:     [0,  6,  12, 13, 13, 13, 13, 13, 13, 13]
  leaders:       [0,  0,  0,  3,  4,  6,  7,  8,  8,  8]
  trend:         [0,  0,  0,  3,  4,  5,  6,  7,  7,  7]
  update:        [10, 9,  7,  6,  5,  5,  4,  4,  4,  3]
  delete:        [5,  4,  3,  3,  2,  2,  2,  2,  2,  1]
  new_column:    [0,  4,  4,  4,  4,  4,  4,  4,  4,  4]
  view:          [0,  8,  8,  8,  8,  8,  8,  8,  8,  8]
  summary_table: [0,  0,  3,  4,  5,  5,  5,  5,  5,  7]
  function:      [0,  0,  5,  6,  6,  6,  6,  6,  6,  0]
  trigger:       [0,  3,  10, 12, 12, 12, 12, 12, 11, 0]  # these two stay small, however deep their terms

follow_ups: {constraint_change: 24, attribute_change: 22, topic_pivot: 26, result_based: 24, state_change: 19}

# The terms that are invented for each of a database's main tables. A gap has no entry: each task defines and hides its own.
glossary:
  a: {type: number}
  b: {type: number}
  c: {type: number, is_gap: true}
  d: {type: truth}
  e: {type: number, builds_on: [a]}
  f: {type: number, builds_on: [c]}
  g: {type: number, builds_on: [b], is_gap: true}
  h: {type: text, builds_on: [b]}
  i: {type: truth, builds_on: [a]}
  j: {type: truth, builds_on: [c]}
  k: {type: number, builds_on: [e, b]}
  l: {type: number, builds_on: [g]}
  m: {type: text, builds_on: [f]}
  n: {type: truth, builds_on: [e]}
  o: {type: number, builds_on: [l, a]}
  p: {type: truth, builds_on: [l]}
  q: {type: number, builds_on: [k]}
  r: {type: text, builds_on: [o]}
  s: {type: truth, builds_on: [o]}

# How often, at any level.
chances:
  gap: 0.45         # what a task hides is a gap under a visible term, and not the term itself
  own_term: 0.6     # a team's own term is taken, where one fits
  lookable: 0.25    # a loose term is one that its entry's description has
  high_rule: 0.75   # a rule picks high values, and not low ones
  second_test: 0.6  # a rule that is plain, or can be looked up, has further conditions
  limit: 0.45       # a sorted list is cut
  open_column: 0.7  # a column without look-alikes goes by a general word
  either: 0.5       # of two equal ways, the first is taken
