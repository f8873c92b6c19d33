# The words of forged tasks. In each list every fourth phrasing is held out for the test split.
# One of <these|alternatives> is drawn. [Square brackets] mark the term by which a doubt is listed.
voices:
  brisk:
    opening: ["", "", "<Quick|Small|Urgent|Routine> <question|request|job|task>.", "<|Data request.|For the weekly report.|Ad hoc query.>", "<Needed|Due> <by|before> <noon|Friday|the stand-up|month end>.", "<Finance|Operations|Planning|Support> <is asking|wants this|raised a ticket>.", "<Next|New|Another> <item|ticket> <on|about> {plural}.", "<High|Normal|Low> priority."]
    listing: ["<List|Find|Fetch|Get> {those}.", "<Pull|Look> up {those}.", "<Report on|Select|Extract|Check> {those}.", "<Identify|Retrieve|Itemise> {those}.", "<Export|Collect|Gather|Return> {those}.", "I <need|want> <a list|a table|an extract> of {those}.", "Produce one <row|line> each for {those}.", "<Enumerate|Tabulate> {those}."]
    summary: ["<Break down|Split|Analyse> {those}, by {groups}.", "<Group|Compare|Profile> {those}, by {groups}.", "<Summarise|Report on|Review> {those}, per {groups}.", "<Aggregate|Roll up> {those}, <to one row per|with a row for each> {groups}.", "<Segment|Classify|Measure> {those}, by {groups}.", "I <need|want> <figures|numbers|statistics> on {those}, per {groups}.", "Give one <row|line> per {groups}, <covering|based on> {those}.", "For each {groups}, <produce|compile> figures on {those}."]
    total: ["<Across|Among|For> {those}, <work out|get|find|return> {columns}.", "<Calculate|Give|Report> {columns} for {those}.", "Take {those} and <report|return|give> {columns}.", "<Compute|Determine> {columns} over {those}."]
    show: ["<Show|Display|Include> {columns}.", "<Return|Give|Output> {columns}.", "<Each row|The result|The output> <should have|needs|must show> {columns}.", "<Output needed|Fields required|Wanted>: {columns}.", "<Columns|Fields|Layout>: {columns}.", "<Print|Report|List> {columns}<|, in that order>.", "<In each row|On each line>, <put|give> {columns}.", "<Populate|Fill> it with {columns}."]
    only: ["Only <include|count|use> <those|ones> {clause}.", "<Keep|Take|Use> only <those|the ones> {clause}.", "<Restrict|Limit|Narrow> <it|this> to <those|ones> {clause}.", "<Drop|Discard> everything except <those|the ones> {clause}.", "<Filter|Trim|Cut> <it|this> down to <those|ones> {clause}.", "<Scope|Filter|Condition>: <only|just> those {clause}.", "<Exclude|Skip> all but <those|ones> {clause}.", "Nothing counts except <those|ones> {clause}."]
    order: ["<Sort|Order|Rank> by {x}, {direction}.", "<Order|Sort> the <rows|output|list> by {x}, {direction}.", "<Rank|Sort|Order> them on {x}, {direction}.", "<Sort key|Ordering>: {x}, {direction}."]
    open_order: ["<Sort|Order|Rank> the <results|rows|list|output>.", "I <need|want> <it|them> <ranked|sorted|ordered>.", "<Sorted|Ranked|In order>, please.", "<Rows|Results> must be <sorted|ordered>.", "<Apply|Use> the <usual|standard|normal> <sort|ordering>.", "Order matters<| here| this time>.", "<Deliver|Return> it sorted.", "Sequence them <properly|as usual>."]
    limit: ["<Keep|Show|Return> the first {count}.", "Stop <after|at> {count} rows.", "<Limit it to|Cap it at> {count} rows.", "<Cut the list at|Truncate after row> {count}."]
    open_limit: ["<Just|Only> the [top <few|ones|rows>].", "<Just|Only> the [leading <entries|rows|few>].", "Keep it to a [<short|brief> list].", "Return only the [first handful]."]
    rounding: ["Round to {places}.", "Round <computed|calculated> <values|figures> to {places}.", "<Use|Show|Keep> {places}.", "Precision: {places}."]
    change: ["{Change}.", "Please {change}.", "We need to {change}.", "Go ahead and {change}."]
    next: ["<Right.|OK.>", "<Good.|Fine.>", "One more.", "Moving on."]
  polite:
    opening:
      - ""
      - "<I am|We are> <preparing|drafting|updating> <our|a/an|this year's> <review|report|audit|assessment>."
      - "<Management|My team|The board|Our auditor> <wants|needs|has requested> <some figures|an update|more detail>."
      - "<A colleague|Someone upstairs|Our director> <has asked me about|is wondering about> our {plural}."
      - "<Good morning.|Good afternoon.|Hello there.>"
      - "This came up <at|after|during> <yesterday's|last week's|a recent> <meeting|call|workshop>."
      - "We are <trying|hoping|keen> to <understand|learn more about|get a grip on> our {plural}."
      - "I <apologise for|regret> the short notice."
    listing: ["<Could|Would|Can> you <list|find|look up> {those}?", "I <would like|need|am hoping> to <see|review|examine> {those}.", "Please <prepare|draw up|compile> a <report on|list of|table of> {those}.", "May I have <an overview|a rundown> of {those}?", "I <was wondering|wonder> whether you could <retrieve|identify|extract> {those}.", "It would <help|be useful> to have <a listing|the details|a record> of {those}.", "We <should like|would like> to <inspect|go over|look through> {those}.", "I should be <grateful|obliged> for <a schedule|an inventory> of {those}."]
    summary: ["<Could|Would> you <break down|group|analyse> {those}, by {groups}?", "I <would like|need|am hoping> to <compare|study|review> {those}, by {groups}.", "Please <prepare|produce|compile> <a summary|an analysis> of {those}, <grouped|split> by {groups}.", "Would you mind <tabulating|summarising> {those}, according to {groups}?", "I <was wondering|wonder> whether you could <summarise|profile|segment> {those}, by {groups}.", "It would <help|be useful> to have <a breakdown|a comparison|statistics> of {those}, by {groups}.", "We <should like|would like> to see {those}, <summarised|broken down> by {groups}.", "I should be <grateful|obliged> for a digest of {those}, arranged under {groups}."]
    total: ["For {those}, <could|would> you <tell me|work out|find> {columns}?", "I <would like|need> to know {columns} among {those}.", "<Considering|Regarding|For> {those}, please <work out|calculate|report> {columns}.", "Might you <establish|let me know> {columns} in respect of {those}?"]
    show: ["Please <include|show|list|give> {columns}.", "<The report|It|The table|Each line> should <show|contain|give> {columns}.", "For each<| one>, I <need|would like|want> {columns}.", "Kindly <provide|supply> {columns}.", "<Could|Would|Might> you <report|display|set out> {columns}?", "The <columns|fields|details> <I have in mind|we require|of interest> are {columns}.", "<Every|Each> <row|entry> <ought|needs> to <state|carry|have> {columns}.", "I should <appreciate|welcome> seeing {columns}."]
    only: ["Please <consider|include|keep> only those {clause}.", "<I am|We are> <only|solely> <interested in|concerned with> <those|the ones> {clause}.", "<It|This> should <cover|include> only those {clause}.", "Kindly confine <this|it> to <those|the ones> {clause}.", "<Could|Would> you <restrict|limit|narrow> <it|this> to those {clause}?", "<Our|My> <focus|attention> is <solely|entirely> on those {clause}.", "The only ones <to consider|that matter|in scope> are those {clause}.", "Do please <disregard|set aside> all except those {clause}."]
    order: ["Please <sort|order|rank> by {x}, {direction}.", "I would like <the rows|them|it> <ordered|sorted> by {x}, {direction}.", "<It|The list> should be <arranged|sorted> by {x}, {direction}.", "<Present|Arrange> them according to {x}, {direction}."]
    open_order: ["Please <sort|rank|order> <the results|the rows|them>.", "I would like <them|it> <in a sensible order|ranked|sorted>.", "The <rows|entries|results> should be <ranked|sorted|ordered>.", "Kindly arrange the <rows|results> in <order|sequence>.", "<Could|Would> you put <them|these> in the <proper|usual|right> order?", "<The order|Their sequence> is <important|relevant> to <me|us>.", "A/an <ranked|sorted|ordered> <list|table> would be <best|ideal>.", "I trust that you will <sort|order> them suitably."]
    limit: ["The first {count} <will be enough|will suffice|are sufficient>.", "Please <show|keep|return> only the first {count}.", "I only <need|want> {count} rows.", "No more than the first {count}, if you would."]
    open_limit: ["The [first few] <will be enough|will suffice|are sufficient>.", "I only <need|want> the [top <entries|results|rows>].", "Please keep it to a [<brief|small> selection].", "Only the [foremost rows] are of interest."]
    rounding: ["Please round to {places}.", "<Calculated|Computed> <values|figures> should have {places}.", "I would like <figures|values|numbers> rounded to {places}.", "Kindly give results to {places}."]
    change: ["<Could|Would|Can> you {change}?", "I <would like|need|am asking> you to {change}.", "We have <agreed|decided|been asked> to {change}.", "Would you be so kind as to {change}?"]
    next: ["Thank you.", "That is <very helpful|just right>.", "Many thanks; I have one more <question|request>.", "Much appreciated."]
  casual:
    opening:
      - ""
      - "<Hey|Hi|So>, I'm <digging into|poking around in|checking on|trying to understand> our {plural}."
      - "<Something's|A few things have|One thing has> been <bugging|puzzling|worrying> me<| lately| all week>."
      - "<Got a minute?|Sorry to bother you.|Me again!>"
      - "<Okay|Right|Well>, <here's a fun one|new idea|bear with me>."
      - "My <boss|manager|teammate> <keeps asking|won't stop talking|has a hunch> about {plural}."
      - "I've got <a meeting|a demo|a review> <in an hour|tomorrow|after lunch>."
      - "<Hope you're not busy.|Tiny favour?>"
    listing: ["Can you <dig out|find me|track down|pull> {those}?", "I'm <after|looking for|curious about> {those}.", "Let's <have a look at|check out|see|go through> {those}.", "Any chance you could <grab|round up> {those}?", "<Would you mind|How about> <fetching|listing|finding> {those}?", "I <want to|need to|have to> <eyeball|look over|skim> {those}.", "<Bring up|Hunt down|Fish out> {those}.", "What have we got on {those}?"]
    summary: ["Can you <split|group|break down> {those}, by {groups}?", "I'm <curious|wondering> how {those} <differ|compare|vary> by {groups}.", "Let's <slice|look at|compare> {those}, by {groups}.", "How about <bucketing|splitting up> {those}, according to {groups}?", "<Would you mind|How about> <grouping|carving up|comparing> {those}, by {groups}?", "I <want|need|have> to <size up|weigh up|sum up> {those}, per {groups}.", "<Crunch|Run> the numbers on {those}, by {groups}.", "What does the picture look like for {those}, per {groups}?"]
    total: ["Looking at {those}, can you <get me|find|work out> {columns}?", "I'm <wondering|curious> about {columns} for {those}.", "Just <tell|give|get> me {columns} for {those}.", "When it comes to {those}, I could use {columns}."]
    show: ["<Give|Show|Get> me {columns}.", "<I want|I need|I'd like|I have> to <see|get|know> {columns}.", "<All|What> I <need|want> is {columns}.", "<I'd love|It would be great> to get {columns}.", "<Throw in|Put in|Just list> {columns}.", "I'm <after|looking for|hoping for> {columns}.", "<For columns|As for the output>, <use|go with|let's have> {columns}.", "<Stick|Pop> in {columns}."]
    only: ["I only <care about|want|need> <those|the ones> {clause}.", "Just <those|the ones> {clause}, though.", "<Stick to|Focus on|Only look at> those {clause}.", "<Forget|Ignore> all but the ones {clause}.", "<But|Oh, but|And> only <count|take|use> the ones {clause}.", "<Let's|Better> <keep|limit> it to those {clause}.", "<Skip|Leave out> <everything|anything> except those {clause}.", "All I'm bothered about is the ones {clause}."]
    order: ["<Sort|Order|Rank> them by {x}, {direction}.", "Line them up by {x}, {direction}.", "<Go by|Use> {x} for the order, {direction}.", "Rank the lot by {x}, {direction}."]
    open_order: ["<Sort|Rank|Order> them for me.", "Put <them|it> in order<, too|, please|>.", "<And|Oh, and|Then> <rank|sort> them.", "Don't leave them <jumbled|unsorted>.", "Having them <sorted|ranked> would be <nice|great|handy>.", "You know how I like them <ordered|sorted>.", "<Make sure|See that> <they're|it's> <sorted|in order>.", "Line them up <nicely|the usual way>."]
    limit: ["The first {count} <will do|are plenty>.", "Just {count} rows is <fine|enough>.", "Only <show|give> me the first {count}.", "I won't read past row {count}, so stop there."]
    open_limit: ["The [top handful] <will do|is plenty>.", "Just <show|give> me the [top ones].", "A [few rows] is all I <need|want>.", "Only the [head of the list], please."]
    rounding: ["Round <things|it|them> to {places}.", "Keep the numbers to {places}.", "Rounding to {places} is <fine|enough>.", "Trim the figures by rounding to {places}."]
    change: ["Can you {change}?", "Let's {change}.", "I <need|want> you to {change}.", "Time to {change}."]
    next: ["Nice.", "Great, thanks!", "Perfect.", "Cheers."]

shared:
  # Conditions follow the noun that they narrow.
  ">=": ["whose {x} {is} <at least|not below|no lower than> {bound}", "<with|that have|having> {a}{x} of {bound} or <more|higher|above>", "<where|for which> the {x} {is} <no less than|at least> {bound}", "that reach {bound} or higher on {x}"]
  ">": ["whose {x} {is} <above|over|more than> {bound}", "<with|that have|having> {a}{x} <over|above|exceeding> {bound}", "<where|for which> the {x} {is} <greater|higher> than {bound}", "whose {x} {is} in excess of {bound}"]
  "<=": ["whose {x} {is} <at most|not above|no higher than> {bound}", "<with|that have|having> {a}{x} of {bound} or <less|lower|below>", "<where|for which> the {x} {is} <no more than|at most> {bound}", "whose {x} {is} not in excess of {bound}"]
  "<": ["whose {x} {is} <below|under|less than> {bound}", "<with|that have|having> {a}{x} <under|below> {bound}", "<where|for which> the {x} {is} <less|lower> than {bound}", "that fall short of {bound} on {x}"]
  since: ["whose {x} <is|falls> on or after {bound}", "<with|that have|having> a/an {x} of {bound} or later", "<where|for which> the {x} is no earlier than {bound}", "whose {x} lies on {bound} or afterwards"]
  before: ["whose {x} <is|falls|lies> before {bound}", "<with|that have|having> a/an {x} earlier than {bound}", "<where|for which> the {x} <falls|is> before {bound}", "whose {x} is prior to {bound}"]
  one_of: ["whose {x} {is} {texts}", "<where|for which> the {x} {is} {texts}", "<that have|with> {texts} as their {x}", "that are listed with {texts} for {x}"]
  none_of: ["whose {x} {is} not {texts}", "<where|for which> the {x} {is} anything but {texts}", "<that have|with> {a}{x} other than {texts}", "that are listed with something other than {texts} for {x}"]
  where: ["where {test}", "for which {test}", "where {test}", "such that {test}"]
  rule: ["that <count|qualify> as {name}", "that <are|are flagged as|are known as> {name}", "that we <class|regard|treat> as {name}", "that <rank|belong> among our {name}"]
  own_rule: ["that meet our definition of {name}", "that fall under {name}", "that match what we call {name}", "that are covered by our term {name}"]
  loose_rule: ["that <are|seem|look> [{word}]", "that <we|my colleagues|our analysts> <would |><call|describe as|regard as> [{word}]", "that <we consider|count as|pass for|get labelled> [{word}]", "that are <seen|viewed> as [{word}]"]
  high:
    - "<with|that have|having> {a}[<high|elevated|very high> {x}]"
    - "that [<stand out|are notable> for their {x}]"
    - "whose [{x} {is} <on the high side|higher than usual|rather high>]"
    - "<with|that have|having> {a}[<substantial|considerable> {x}]"
    - "that [<clear|pass|meet> our <bar|cut-off|benchmark> for {x}]"
    - "that are at the [<upper|top|high> end for {x}]"
    - "<with|that have|having> {a}[<above-normal|relatively high|sufficiently high> {x}]"
    - "where the [{x} {is} <notably|particularly> large]"
  low:
    - "<with|that have|having> {a}[<low|reduced|very low> {x}]"
    - "that [<rank|score> low on {x}]"
    - "whose [{x} {is} <on the low side|lower than usual|rather low>]"
    - "<with|that have|having> {a}[<modest|limited> {x}]"
    - "that [<stay|are> under our <limit|cut-off|benchmark> for {x}]"
    - "that are at the [<lower|bottom|low> end for {x}]"
    - "<with|that have|having> {a}[<below-normal|relatively low|sufficiently low> {x}]"
    - "where the [{x} {is} <notably|particularly> small]"
  middling: ["<with|that have|having> {a}[<mid-range|moderate|middling> {x}]", "whose [{x} {is} in the <normal|target|usual> range]", "that [sit in our <preferred|standard> band for {x}]", "where the [{x} {is} about right]"]
  extreme: ["<with|that have|having> {a}[<extreme|atypical|out-of-range> {x}]", "whose [{x} {is} far from the norm]", "that [are outliers on {x}]", "where the [{x} {is} out of the ordinary]"]
  period: ["whose [{x} falls in the <review|reporting|audit> period]", "whose [{x} is within the <campaign|trial|study> window]", "<with|that have|having> a/an [{x} in the period in question]", "where the [{x} belongs to the stretch under discussion]"]
  season: ["whose [{x} falls in one of our <busy|quiet|peak> spells]", "whose [{x} is in the part of the calendar that we watch]", "<with|that have|having> a/an [{x} in our <recurring|regular> slot]", "where the [{x} fits our usual calendar pattern]"]
  long: ["<with|that have|having> {a}[<long|lengthy> {x}]", "whose [{x} {is} too long for our <screen|labels|form>]", "whose [{x} {is} on the long side]", "where the [{x} {is} rather wordy]"]
  short: ["<with|that have|having> {a}[<short|brief> {x}]", "whose [{x} {is} short enough for our <screen|labels|form>]", "whose [{x} {is} on the short side]", "where the [{x} {is} nice and compact]"]
  recent: ["<with|that have> a [<recent|late> {x}]", "whose [{x} is <fairly|quite> recent]", "whose [{x} falls in the <latest|current> period]", "where the [{x} is a newer one]"]
  old: ["<with|that have> an [<early|old> {x}]", "whose [{x} <is|was> a while back]", "whose [{x} falls in the <early|earlier> period]", "where the [{x} lies well in the past]"]
  favoured: ["whose [{x} {is} <of interest|of concern|relevant|important> <to us|here|this time>]", "whose [{x} {is} on <our|the|my> <watch list|shortlist|radar>]", "whose [{x} {is} <one that we track|in scope for us|among those under review>]", "whose [{x} {is} currently in focus]"]

  # Figures of a group.
  count: ["number of <{plural}|{plural}|records|rows>", "<{noun}|row|record> count", "count<| of {plural}| of rows| of entries>", "total number of {plural}"]
  count_where: ["number of {plural} {clause}", "count of <{plural}|those> {clause}", "number of those {clause}", "number of the ones {clause}"]
  share: ["percentage of {plural} {clause}", "share (in per cent) of <{plural}|those> {clause}", "percentage of those {clause}", "proportion (out of 100) of the ones {clause}"]
  sum: ["total {x}", "combined {x}", "<summed|sum of the> {x}", "aggregate {x}"]
  avg: ["average {x}", "mean {x}", "<average|mean> of the {x}", "arithmetic mean of the {x}"]
  min: ["lowest {x}", "minimum {x}", "smallest {x}", "lowest recorded {x}"]
  max: ["highest {x}", "maximum {x}", "largest {x}", "peak {x}"]
  deviation: ["population standard deviation of <the |>{x}", "standard deviation (population) of <the |>{x}", "spread of the {x} (population standard deviation)", "dispersion (population standard deviation) of the {x}"]
  median: ["median {x}", "median of the {x}", "middle value (median) of the {x}", "interpolated 50th percentile of the {x}"]
  window_rank: ["rank by {x} (<1 for the highest|highest is 1>, <with|and> gaps after ties)", "<position|rank> by {x} (<highest first|descending>, <standard competition ranking|competition style>)", "<place|rank> on {x} (highest is 1; ties share a <place|rank> and skip the next)", "standing by {x} (descending, ranked 1, 2, 2, 4 on ties)"]
  window_dense_rank: ["dense rank by {x} (highest first)", "rank by {x} (1 for the highest, no gaps after ties)", "<position|place> on {x} (highest is 1; ties share a place and none is skipped)", "standing by {x} (descending, ranked 1, 2, 2, 3 on ties)"]
  window_rank_from_below: ["rank by {x} (1 for the lowest, with gaps after ties)", "<position|rank> by {x} (ascending, standard competition ranking)", "place on {x} (lowest is 1; ties share a place and skip the next)", "standing by {x} (from the smallest upwards, ranked 1, 2, 2, 4 on ties)"]
  window_behind: ["shortfall in {x} against the highest row shown", "gap from the {x} up to the largest one in the result", "amount by which the {x} would have to rise to match the largest one shown", "deficit in {x} to the leader (as a positive number)"]
  window_off_mean: ["{x} minus the mean of that column over the rows shown", "signed difference of the {x} from the average of the listed rows (positive if above)", "excess of the {x} over the plain average of all rows in the result (negative if below)", "lead in {x} on the average row of this report (negative if it trails)"]
  window_previous: ["{x} of the previous {unit} listed", "{x} from the row before", "preceding row's {x}", "{x} as it stood one row earlier"]
  window_moving: ["moving average of the {x} (this row with up to 2 before it)", "mean of the {x} over this row plus the two before (fewer at the start)", "trailing average of the {x} (the current row with at most two earlier ones)", "{x} smoothed by averaging each row with as many of the two prior rows as there are"]
  window_best_so_far: ["running maximum of the {x}", "highest value of the {x} up to that {unit} inclusive", "largest value so far of the {x} (that {unit} included)", "high-water mark of the {x} as of the end of that {unit}"]
  window_since_first: ["change in the {x} since the first {unit} listed", "difference in {x} against the first row (negative if lower)", "{x} minus that of the earliest {unit} shown", "movement in the {x} from where the series began"]
  window_share: ["{x} as a percentage of the sum over all rows shown", "percentage share of the {x} among the rows shown", "percentage that each row makes up of the {x} shown", "{x} expressed as per cent of the sum over the listed rows"]
  window_running: ["running total of the {x}", "{x} accumulated up to that {unit}", "cumulative sum of the {x} so far", "{x} to date, added up {unit} by {unit}"]
  window_change: ["change in the {x} from the previous {unit} listed", "difference in {x} against the row before (negative if lower)", "{x} minus that of the preceding row", "movement in the {x} since the prior row"]

  # What a request says in place of a column, a figure or a term.
  open_figure: ["[key <figure|statistic>]", "[headline <metric|figure>]", "[main <measure|metric>]", "[usual indicator]"]
  open_group: ["[{noun} <segment|family>]", "[{noun} <category|division>]", "[<kind|sort> of {noun}]", "[{noun} grouping]"]
  open_detail: ["[usual <description|label>]", "[main <attribute|feature>]", "[key <characteristic|trait>]", "[basic profile]"]
  open_amount: ["[a little]", "[the usual step]", "[the agreed amount]", "[a notch]"]
  loose_formula: ["{word} score", "{word} figure", "{word} rating", "{word} measure", "overall {word} score", "{word} metric", "{word} level", "{word} indicator"]
  loose_class: ["{word} bracket", "{word} category", "{word} class", "{word} grade"]

  # Further sentences.
  having: ["Only <show|keep|list> groups of at least {count} {plural}.", "<Leave out|Drop|Skip> any group with fewer than {count} {plural}.", "A group needs {count} or more {plural} to <appear|count>.", "Groups that do not reach {count} {plural} can go."]
  open_having: ["Only <show|keep|list> groups with [<enough|sufficient> {plural}].", "<Leave out|Drop|Skip> the [<tiny|small> groups].", "<Ignore|Omit> groups that are [too small to matter].", "Report only the [well-populated groups]."]
  leaders: ["<Within|In|For> each {group}, <keep|show|take> only the top {count} by {x}, ties included.", "For every {group}, I <want|need> the {count} with the highest {x}, plus <any tied with them|ties>.", "Per {group}, <take|keep> those ranked {count} or better on {x} (highest first, ties sharing a rank).", "From each {group}, pick the {count} highest on {x}, letting ties in."]
  months: ["Write months as YYYY-MM.", "Months should look like 2020-07.", "Use the form YYYY-MM for months.", "Label each month as YYYY-MM."]
  descending: ["<highest|largest|biggest> first", "<descending|in descending order>", "from high to low", "largest at the top"]
  ascending: ["<lowest|smallest> first", "<ascending|in ascending order>", "from low to high", "smallest at the top"]
  in_turn: ["earliest first", "ascending", "oldest first", "chronologically"]
  ties: ["<Break|Resolve> ties by {x}, ascending.", "<Where that is equal|On a tie|If tied>, <go by|use> {x} in ascending order.", "Ties go by ascending {x}.", "Settle draws on {x}, ascending."]
  open_null: ["Mind the <gaps|blanks> in the {x}.", "Note that the {x} {is} not always <filled in|known>.", "Some have no {x} <on record|recorded>.", "Watch out for empty values in the {x}."]
  open_join: ["Not <all of them|all> have {children}.", "<Bear in mind|Note|Remember> that some have no {children}.", "<A few|Some> may <be without|lack> {children}.", "There are cases with no {children} at all."]
  unmatched: ["<Include|Keep> those without <any |>{children}, counting 0 for them.", "<Keep|Retain> the ones that have no {children}, with 0.", "Those with no {children} stay in, at 0.", "Where {children} are lacking, keep the row and use 0."]

  # Writes, as what follows "please".
  set: ["<set|update|switch> the {x} to {value} for {those}", "<change|correct> the {x} to {value} on {those}", "<record|enter> {value} as the {x} of {those}", "overwrite the {x} with {value} on {those}"]
  applies_only: ["This applies only to those {clause}.", "Limit that to the ones {clause}.", "It should affect only those {clause}.", "That goes solely for the ones {clause}."]
  delete: ["<delete|drop> {those}", "<remove|erase> {those}", "<get rid of|clear out> {those}", "purge {those}"]
  new_column: ["add a column <called|named> {name} to the {plural} and <fill|populate> it with the {x}", "<store|save|keep> each {noun}'s {x} in a new column <called|named> {name}", "extend the {noun} table with a column <called|named> {name} that holds the {x}", "record the {x} of every {noun} in a fresh column called {name}"]
  view: ["<create|make|add> a view <called|named> {name} for the following", "set up a view <called|named> {name} with this <report|query>", "<save|publish> <the following|this report> as a view <called|named> {name}", "define a view named {name} along these lines"]
  table: ["<build|make> a summary table <called|named> {name} from the following", "<store|save> <the following|this report> in a new table <called|named> {name}", "create a table <called|named> {name} that holds the following", "materialise what follows as a table named {name}"]
  function: ["<write|define> a function called {name} that takes {parameters}, in that order, and returns the {x}", "create a function named {name} which <returns|computes> the {x}, given {parameters} as its arguments in that order", "add a function called {name} for the {x}, whose parameters are, in order, {parameters}", "provide the {x} through a function named {name} that accepts {parameters} in this sequence"]
  guard: ["add a trigger <called|named> {name} that <rejects|refuses>, with an error, the insertion of {those}", "<create|write|install> a trigger <called|named> {name} that raises an error <when someone inserts|on inserting> {those}", "use a trigger <called|named> {name} to <block|stop>, with an error, the insertion of {those}", "have a trigger named {name} throw an error on any attempt to insert {those}"]

  # Follow-ups.
  narrow: ["Now do the same, but only for {plural} {clause}.", "Run it again, this time for just the {plural} {clause}.", "Same again, narrowed to {plural} {clause}.", "Repeat that with one more condition: just {plural} {clause}."]
  add_output: ["Add the {x} as a last column, and keep the rest as it is.", "I also need the {x}; put it at the end.", "Same result, with the {x} appended as a further column.", "Extend the output with the {x}, leaving all else unchanged."]
  swap_output: ["Show the {x} in place of the {old}, and keep the rest.", "Replace the {old} with the {x}; everything else stays.", "Instead of the {old}, give me the {x} in that column.", "Trade the {old} column for the {x}, with no other change."]
  pivot: ["Now for something else, without any earlier conditions.", "A different question, from scratch.", "Let us leave that and start afresh.", "On an unrelated note, from a clean slate."]
  of_result: ["Over the rows of that result, I just need {columns}.", "Taking only those rows, tell me {columns}.", "Now boil that result down to one row: {columns}.", "From what you just returned, work out {columns}, and nothing more."]
  of_stored: ["From {name}, I just need {columns}.", "Using {name}, tell me {columns}.", "Now query {name} for one row: {columns}.", "Read {name} and work out {columns}, and nothing more."]
  rows: ["number of rows", "row count", "count of rows", "total number of rows"]
  unrounded: ["Work from the unrounded values, and round nothing.", "Use the values before rounding, and leave the result unrounded too.", "Do not round anything this time.", "No rounding here, in the inputs either."]
  save: ["save that result as a view called {name}", "turn that into a view named {name}", "keep that query as a view called {name}", "wrap that report in a view named {name}"]
  redefine: ["change the view {name} so that it only covers {plural} {clause}", "redefine the view {name} to take in only {plural} {clause}", "narrow the view {name} to {plural} {clause}", "rework the view {name}, limiting it further to {plural} {clause}"]
  prune: ["delete from the table {name} the rows {clause}", "remove the rows {clause} from the table {name}", "drop the rows of the table {name} {clause}", "clear the table {name} of rows {clause}"]
  guard_too: ["add a second trigger called {name} that rejects updates which would leave a row in that same state", "create another trigger named {name} so that an update fails too if the new row meets the same conditions", "apply the same check to the new values in updates, with a further trigger called {name}", "extend that protection to the outcome of updates through one more trigger named {name}"]
  after: ["Now that this is done, I have a question on the whole table.", "With that in place, here is a check on all the data.", "Let us see where things stand now, without any earlier conditions.", "Next comes a look at the current data as a whole."]

  # The user's answers.
  means: ["I mean {what}.", "Please use {what}.", "Go with {what}.", "What I have in mind is {what}."]
  columns: ["I want {columns}.", "The columns are {columns}.", "Left to right: {columns}.", "It should have {columns}."]
  filled: ["Count a missing {x} as {value}.", "Where the {x} {is} missing, use {value}.", "Treat a blank {x} as {value}.", "Put {value} in for an absent {x}."]

  # Definitions. Signs have no phrasing to hold out, so the test split gets prose.
  notation: [signs, prose, prose, prose]
  "is >=": ["{x} {is} at least {bound}", "{x} {is} {bound} or more", "{x} {is} no less than {bound}", "{x} {is} at {bound} or upwards"]
  "is >": ["{x} {is} above {bound}", "{x} {is} over {bound}", "{x} {is} greater than {bound}", "{x} {is} strictly beyond {bound}"]
  "is <=": ["{x} {is} at most {bound}", "{x} {is} {bound} or less", "{x} {is} no more than {bound}", "{x} {is} not past {bound}"]
  "is <": ["{x} {is} below {bound}", "{x} {is} under {bound}", "{x} {is} less than {bound}", "{x} {is} short of {bound}"]
  is_one_of: ["{x} {is} {texts}", "{x} {is} equal to {texts}", "{x} {is} set to {texts}", "{x} {is} recorded as {texts}"]
  defined_rule: ["A/an {noun} for which {test}", "Any {noun} where {test}", "A/an {noun} qualifies if {test}", "We use that name whenever {test}"]
  symbols: [". Note that {symbols}", ". Here {symbols}", ". In this, {symbols}", ". To spell it out: {symbols}"]
  symbol: ["{symbol} is the {words}", "{symbol} stands for the {words}", "{symbol} means the {words}", "{symbol} gives the {words}"]

  # Saved queries.
  some: ["a certain", "a particular", "a given", "a specific", "a set", "an agreed", "a fixed", "a chosen"]
  open_filter: ["Apply our [usual filter on {x}].", "Use the [standard condition on {x}].", "Keep to our [house rule for {x}].", "Mind the [customary restriction on {x}]."]
  instead: ["Now do the same with {new} in place of {old}.", "What if we take {new} instead of {old}?", "Run it again, using {new} rather than {old}.", "Swap {old} for {new} and repeat it."]

names:
  formulas:
    ratio:
      Efficiency: [effectiveness, economy, productivity]
      Density: [concentration, compactness, saturation]
      Yield: [return, payoff, output]
      Intensity: [severity, strain, demand]
      Coverage: [sufficiency, adequacy, completeness]
      Throughput: [flow, turnover, pace]
      Utilisation: [usage, uptake, occupancy]
    blend:
      Merit: [quality, excellence, performance]
      Strength: [robustness, health, stability]
      Scale: [magnitude, extent, scope]
      Prominence: [visibility, standing, popularity]
      Significance: [importance, relevance, attention]
      Capacity: [capability, headroom, readiness]
      Footprint: [resource use, consumption, burden]
      Depth: [richness, complexity, sophistication]
      Contribution: [usefulness, benefit, value]
    adjusted:
      Impact: [influence, effect, consequence]
      Exposure: [risk, vulnerability, hazard]
      Momentum: [traction, growth, progress]
      Overhead: [load, effort, workload]
      Potential: [opportunity, viability, suitability]
      Pressure: [stress, congestion, fatigue]
      Priority: [urgency, criticality, escalation]
      Resilience: [durability, endurance, reliability]
    distance:
      Deviation: [drift, variance, mismatch]
      Anomaly: [irregularity, abnormality, outlier]
      Imbalance: [skew, asymmetry, distortion]
      Divergence: [disparity, discrepancy, inconsistency]
      Variability: [instability, fluctuation, volatility]
  endings:
    ratio: [Ratio, Rate, Quotient]
    blend: [Index, Score]
    adjusted: [Factor, Score, Index]
    distance: [Index, Score]
    class: [Tier, Band, Class, Category]
  rules:
    high:
      Premium: [high-end, top-grade, first-class]
      Flagship: [distinguished, best-in-class, top-performing]
      Strategic: [vital, especially important, crucial]
      Critical: [high-risk, worrying, in need of attention]
      Notable: [remarkable, noteworthy, unusual]
      Prime: [first-rate, superb, high-quality]
      Heavyweight: [very large, heavy-duty, hefty]
      Core: [essential, central, fundamental]
      Elite: [world-class, outstanding, superior]
      Promising: [high-potential, worth pursuing, up-and-coming]
      Suspect: [questionable, dubious, suspicious]
      Outsized: [excessive, over the top, disproportionate]
      Irregular: [abnormal, out of line, problematic]
    low:
      Marginal: [borderline, insignificant, peripheral]
      Dormant: [quiet, inactive, low-activity]
      Lightweight: [trivial, small-scale, low-impact]
      Lagging: [underperforming, sluggish, below par]
      Basic: [ordinary, entry-level, unremarkable]
      Fragile: [shaky, at risk, vulnerable]
  praising_rules: [Premium, Flagship, Strategic, Notable, Prime, Core, Elite, Promising]
  labels:
    - [Low, Medium, High]
    - [Minor, Moderate, Major]
    - [Light, Regular, Heavy]
    - [Slight, Mild, Marked, Extreme]
  praising_labels:
    - [Bronze, Silver, Gold]
    - [Weak, Fair, Strong]
    - [Basic, Standard, Advanced]
    - [Limited, Adequate, Ample, Exceptional]
    - [Poor, Average, Good, Excellent]
  lookalikes:
    location: [city, state, country, region, province, district, territory]
    contact details: [email, phone, fax]
    size: [length, size, bytes, weight, width, height, volume]
    stock figure: [stock, order, reorder]
  shared_heads: [status, level, type, price, cost, costs, rate, score, probability, temperature, priority, index, frequency, latency, capacity, duration, method, efficiency]
  objects:
    column: ["{}", "{}", "{} value", "current {}"]
    function: ["calc {}", "get {}", "compute {}", "{} of", "fn {}"]
    insert_trigger: ["check new {}", "{} insert guard", "trg {} insert", "validate {}", "reject bad {}", "{} entry rule"]
    update_trigger: ["check changed {}", "{} update guard", "trg {} update", "revalidate {}", "{} edit rule"]
    summary: ["{} summary", "{} overview", "{} stats", "{} report", "{} breakdown", "rpt {}", "{} kpis"]
    list: ["{} watch list", "{} report", "{} shortlist", "{} extract", "rpt {}", "{} review"]
  events:
    {bought: purchase, purchased: purchase, started: start, ended: end, created: creation, updated: update, placed: order, ordered: order,
     shipped: shipping, sold: sale, paid: payment, joined: joining, opened: opening, closed: closing, registered: registration,
     modified: modification, delivered: delivery, returned: return, issued: issue, hired: hire, published: publication, signed: signing,
     repaired: repair, borrowed: borrowing, received: receipt, added: entry, recorded: recording, completed: completion, finished: finish}
