"""What kind of thing a question asks about, and what kind of thing an ambiguity settles."""

import re

from bird_interact.core.task import Ambiguity


def _any(*patterns: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{'|'.join(patterns)})", re.IGNORECASE)


_NEAR = r"[^.?!]{0,50}"
_COUNT = r"(?:\d+|n|x|two|three|four|five|ten|twenty)\b"

# These are the analyst's to look up, unless they are about a listed term.
ABOUT_THE_SCHEMA = _any(r"(?:which|what) (?:tables?|joins?|keys?)\b", r"name of the (?:column|table)", "schema")
ASKS_FOR_A_MEANING = _any(
    r"means?\b|meant|meaning|defin|calculat|comput|formula|refer|explain|clarify|(?:counts?|qualif\w+) as|what makes"
)
ADDRESSES_THE_WORK = _any(r"(?:i|your?|we|it|they|them|should|or)\b|result|list|rows?\b|output|report")
OFFERS_A_CHOICE = re.compile(r"(?:^|[.?!,:;] )(?:should|shall|do|does|must|is|are|can|would)\b", re.IGNORECASE)

# These are about the form of the result, whatever terms the question mentions on the way.
OF_FORM = frozenset({"columns", "order", "decimals", "missing", "duplicates", "unmatched", "limit"})
_ASKED = {
    "columns": _any(
        r"columns|fields|attributes|headers|layout",
        r"(?:which|what) (?:other )?(?:details|information|info|output)",
        rf"what{_NEAR}\b(?:i|results?|output|rows?|report|list|view|table) "
        r"(?:to )?(?:return|show|include|contain|display|output|list|look|have)\b",
        r"what (?:else )?(?:do|would|should) (?:you (?:want|like|need) (?:to see|shown|returned|back|in)|appear|go in)",
        r"(?:also|just|only) (?:want|need|show|return|include) (?:the|their|its) (?:\w+ )?(?:names?|ids?)\b",
        rf"(?:want|need|show|include|add|return|like){_NEAR}\b(?:as well|too|alongside \w+|next to \w+)\s?[,.?]",
        rf"(?:besides|apart from|in addition to){_NEAR}\bnames?\b|names? (?:alone|only|enough|sufficient)",
        r"(?:output|result) (?:format|shape)|(?:format|shape) of the (?:output|result)|anything else",
        r"(?:output|result|each row)s? (?:also )?(?:include|contain|show|have) (?:the|its|their|an?)\b",
    ),
    "order": _any(
        r"sort|ascending|descending|alphabeti|arrange|sequence|ordering|ordered\b|order by|ties?\b|tie-?break",
        r"(?:what|which|particular|specific|any|preferred|row) order\b|(?:i|to|you) order\b|order (?:of|do|should|the)",
        r"(?:comes?|go(?:es)?|\w+est|listed|appear|put \w+) (?:first|last)\b|\w+est to \w+est",
        r"high to low|low to high|at the (?:top|bottom)|increasing|decreasing|chronological|direction|a to z",
        r"(?:listed|list them|shown|presented) by",
    ),
    "decimals": _any(r"round(?:ed|ing)?\b(?! trip)|decimal|precision|digits"),
    "missing": _any(r"nulls?\b|missing|blank|empty|unknown values"),
    "duplicates": _any(r"duplicat|distinct|unique|repeated|twice|only once|more than once"),
    "unmatched": _any(r"unmatched|(?:left|inner|outer) join|with(?:out any| no| zero)\b|(?:have|has) no\b"),
    "limit": _any(
        rf"how many\b{_NEAR}\b(?:(?:do|would) you (?:want|like|need)|should (?:i|be|the)|to (?:show|list|return))",
        r"how many (?:rows|results|entries|items|is|are)\b|how many\W*$",
        rf"number of (?:rows|results|entries)|what number of|(?:list|ranking){_NEAR}\b(?:stop|end|length|size)\b",
        r"(?:length|size) of the (?:list|ranking)|(?:a|any|what|which|row) limit\b(?! on (?!the))",
        r"is n\b|too (?:many|few)\W*$",
        rf"(?:top|best|first|bottom|worst)[ -]{_COUNT}",
        rf"limit (?:the|it|to|on the)\b|how (?:long|big|short){_NEAR}\b(?:list|ranking)",
        r"(?:cap|cut|truncate) the (?:list|result|output)",
    ),
    "threshold": _any(
        r"cut.?off|threshold|draw the line|boundary|at least|at most|minimum|maximum|enough|above|below|exceed",
        r"(?:counts?|regard\w*|treat\w*) as|qualif|consider|criteri|what makes|(?:more|less|greater|fewer) than",
        r"how (?:high|low|large|big|small|much|long|old|often|far|recent|expensive|cheap)",
        r"how many \w+ makes?",
        r"which \w+ (?:count|belong|should (?:count|make|be (?:on|in|counted|kept)))",
        r"(?:has|have|needs?) to (?:be|have)|range|inclusive|(?:exactly|at|of) \$?\d",
        r"too \w+|starting (?:at|from)|(?:from|at|over|under) (?:what|which)(?! level)",
        r"percentile|fixed (?:amount|value|number)|compare\w* (?:\w+ )?(?:against|to|with)",
    ),
    "condition": _any(
        r"how (?:\w+ ){1,2}(?:tell|spot|know|identify|recogni[sz]e|detect|decide|flag|pick|find|distinguish)",
        r"what (?:has|needs|would have) to|when (?:is|does|do|would|should)\b|what (?:does it take|puts|earns|marks)",
        r"what (?:would make|tells|rules?|signs?|shows)\b|limits? on\b",
        r"(?:counts?|regard\w*|treat\w*|flagged|labell?ed) as|qualif|criteri|conditions?\b|what makes|which values",
    ),
    "measure": _any(
        r"formula|calculat|comput|measur|metric|kpi|indicator|quantif|figure",
        r"aggregat(?:e|ion)\b(?! by)|based on|basis|work(?:ed)? out|scor(?:e|ing)|judg",
        r"put a number|go(?:es)? into|how (?:well|good)|come up with|derive|combin|rate (?:the|each|an?)\b",
        r"total\b|sum\b|summed|averag|added up|weigh|percentage|fraction|determin|decides?\b",
    ),
    "grouping": _any(
        r"group|split|break\w* (?:\w+ ){0,2}down|breakdown|broken down by",
        r"segment|categor|bucket|classif|divide (?:the|them)",
        r"(?:one|a) (?:line|row) (?:for|per)|dimension|aggregated? by|(?:what|which) level|granular",
    ),
    "attribute": _any(r"(?:which|what) (?:\w+ )?(?:column|field|attribute|property)\b"),
    "period": _any(r"dates?\b|period|since\b|time ?(?:frame|window|range|span)|far back|recent|years?\b|months?\b"),
    "change": _any(r"happen to|delet|remov|updat|(?:be|i) (?:set|change|mark)|(?:status|value) should|new value"),
    "scope": _any(r"includ|exclud|le(?:ave|ft|aving) (?:\w+ )?out|filter|restrict|skip|appear|count at all"),
}

_BY_TYPE = {
    "column_list": "columns",
    "sort_ambiguity": "order",
    "rank_ambiguity": "order",
    "decimal_ambiguity": "decimals",
    "null_ambiguity": "missing",
    "divide_zero_ambiguity": "missing",
    "distinct_ambiguity": "duplicates",
    "join_ambiguity": "unmatched",
    "date_format_ambiguity": "period",
    "threshold_ambiguity": "threshold",
    "measure_ambiguity": "measure",
    "column_ambiguity": "attribute",
    "schema_linking_ambiguity": "attribute",
}
_IN_SQL = {
    "threshold": re.compile(r"(?<![-<>#])[<>](?!>)|\bbetween\b", re.IGNORECASE),
    "condition": re.compile(r"\b(?:where|when|having)\b|= '|\bin \(|(?<![-<>#])[<>](?!>)", re.IGNORECASE),
    "limit": _any(r"limit (?!1\b)"),
    "grouping": _any(r"group by|partition by|ntile|then '"),
    "measure": re.compile(r"\b(?:sum|avg)\s?\(|\s[*/+]\s", re.IGNORECASE),
    "change": _any(r"set\b|delete\b"),
    "period": re.compile(r"date|strftime|interval|'\d{4}-", re.IGNORECASE),
}
_OF_A_FORMULA = _any("formula|calculated|computed|defined")
_OF_THE_OUTPUT = _any("output|result|report|return|show|display|include|see")
_RANKING = _any("rank")
_A_SHORT_LIST = _any(r"(?:top|bottom|first|best|leading)\b|handful|short ?list")


def asked_about(question: str, listed: frozenset[str]) -> list[str]:
    """`listed` holds the topics of the task's points, which decide between two readings of a question."""
    asked = [topic for topic, pattern in _ASKED.items() if pattern.search(question)]
    if "columns" in asked and _OF_A_FORMULA.search(question) and not _OF_THE_OUTPUT.search(question):
        asked.remove("columns")  # those that it is made of
    if _RANKING.search(question) and not OF_FORM.intersection(asked):
        asked.append("measure" if "measure" in listed else "order")
    if "limit" in asked and "limit" not in listed and "threshold" in listed and "how many" in question:
        asked[asked.index("limit")] = "threshold"
    return asked


def settled_by(ambiguity: Ambiguity) -> frozenset[str]:
    stated = _BY_TYPE.get(ambiguity.type)
    if stated in OF_FORM or stated == "measure":
        return frozenset({str(stated)})
    found = {topic for topic, pattern in _IN_SQL.items() if pattern.search(ambiguity.sql_snippet)}
    if _A_SHORT_LIST.search(ambiguity.term):
        if stated == "threshold":  # such as "top few", however the solution cuts its list
            return frozenset({"limit"})
        found.add("measure")
    if stated == "attribute" and not found:
        found.add("grouping")  # a bare column is most often what the rows are grouped by
    return frozenset(found | ({stated} if stated else set()))


def is_of_form(ambiguity: Ambiguity) -> bool:
    return _BY_TYPE.get(ambiguity.type) in OF_FORM
