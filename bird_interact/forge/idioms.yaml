# Things that people say in other words than SQL does: what each one `is`, and the ways in which one `says` it.
# They are listed by their use. The first of a use is the plainest, and the only one at level 1.
# Every fourth phrasing is held out for the test split, and one of <these|alternatives> is drawn.
# A form whose words are `test_only` is held out whole, and the test split takes such forms where it can.
#
# `is` is written as in Python, over these slots:
#   x, y                       measures; `it` is the formula so far, which has been said already
#   x_low, x_mid, x_high       round numbers below, near and above the middle of x's values
#   x_step, x_ceiling          a fraction of a typical x; a number beyond every x
#   x_mean                     the average of x over its whole table
#   x_scaled, y_matched        x brought to a few dozen; y brought to the size of x
#   test, other_test           conditions on a category; p, q and r are any conditions
#   percent                    a fraction, which is said in per cent
#   factor, points, more_points
# Other slots are filled by the caller. `needs` says what an operand must be; operands.py lists the words for that.

# Formulas. None falls below zero or divides by it.
ratio:
  per:
    is: x / y
    needs: [y positive]
    says: ["It is {x} per unit of {y}", "Divide {x} by {y}", "We take the ratio of {x} to {y}", "Spread {x} evenly over {y}, and see how much falls on each unit"]
  per_padded:
    is: x / (y + y_mid)
    says: ["Divide {x} by the sum of {y} and {y_mid}", "First pad {y} by {y_mid}; then take {x} per unit of that", "It is the ratio of {x} to {y}, with {y_mid} added to the latter beforehand", "The denominator is {y_mid} more than {y}, and the numerator is {x}"]
  per_at_least:
    is: x / greatest(y, y_mid)
    says: ["Divide {x} by {y}, or by {y_mid} if that is the larger divisor", "It is {x} per unit of {y}, counting never fewer than {y_mid} units", "Take the larger of {y} and {y_mid}, and divide {x} by it", "Share {x} out over {y}, though the divisor may not drop under {y_mid}"]
  per_at_most:
    is: x / least(y, y_high)
    needs: [y positive]
    says: ["Divide {x} by {y}, or by {y_high} if that is the smaller divisor", "It is {x} per unit of {y}, counting at most {y_high} units", "Take the smaller of {y} and {y_high}, and divide {x} by it", "The numerator is {x}, and the denominator is {y} held to a ceiling of {y_high}"]
  of_average:
    is: 100 * fraction(x) / x_mean
    needs: [x column, x positive]
    says: ["It is {x} as a percentage of {x_mean}", "Divide {x} by {x_mean}, and express that in per cent", "We index {x}, so that {x_mean} comes out as 100", "On a scale where 100 stands for {x_mean}, it is where {x} falls"]
  per_root:
    is: x / sqrt(y)
    needs: [y positive]
    says: ["Divide {x} by the square root of {y}", "It is {x} over the square root of {y}", "Take the square root of {y}, and divide {x} by that", "It is the number which, multiplied by the square root of {y}, gives {x}"]
  per_block:
    is: x / ceil(y / y_step)
    needs: [y positive, y whole]
    says: ["Divide {y} by {y_step} and round up; then divide {x} by the result", "It is {x} per started block of {y_step} in {y}", "Cut {y} into lots of {y_step}, a part lot counting as a whole one, and take {x} per lot", "See how many portions of {y_step} it takes to cover {y}, in whole portions, and share {x} equally among them"]
  surplus_per:
    is: (greatest(x, x_low) - x_low) / y
    needs: [y positive]
    says: ["Take whatever there is of {x} above {x_low}, or zero, and divide it by {y}", "Find the surplus of {x} over {x_low}, a shortfall counting as zero; then take that per unit of {y}", "Deduct {x_low} from {x}, stopping at zero, and divide the rest by {y}", "The first {x_low} of {x} are disregarded; only what remains, if anything, is spread over {y}"]
  inverse:
    is: x_ceiling / x
    needs: [x positive]
    says: ["Divide {x_ceiling} by {x}", "It is the ratio of {x_ceiling} to {x}", "Take the reciprocal of {x}, times {x_ceiling}", "It says how many times {x} would fit into {x_ceiling}, fractions included"]
  saturation:
    is: 100 * fraction(x) / (x + x_mid)
    says: ["It is {x} as a percentage of the sum of itself and {x_mid}", "Add {x_mid} to {x}, and say what percentage of that total the original value makes up", "Multiply {x} by 100, and divide by {x_mid} more than the original value", "Pool {x} with a reserve of {x_mid}; we want the part of the pool that is not the reserve, in per cent"]
  per_log:
    is: x / ln(3 + y)
    test_only: ["Add 3 to {y} and take the natural logarithm; what we want is {x} divided by that"]
  per_excess:
    is: x / (1 + (greatest(y, y_mid) - y_mid) / y_mid)
    test_only: ["Take the excess of {y} over {y_mid}, or zero if there is none, as a fraction of {y_mid}. One plus that fraction is the divisor of {x}"]
  padded_both:
    is: (x + x_step) / (y + y_low)
    test_only: ["Smooth both sides before dividing: the top is {x} with {x_step} added, and the bottom is {y} with {y_low} added"]
  per_case:
    is: x / (y + (y_high if test else y_low))
    test_only: ["Divide {x} by the sum of {y} and an allowance. The allowance is {y_high} when {test}; otherwise it is {y_low}"]
  rise:
    is: 100 * fraction(x + x_mid) / (x + x_step)
    test_only: ["Picture {x} with {x_step} added, and again with {x_mid} added instead; give the second as a percentage of the first"]
blend:
  sum:
    is: x_scaled + y_scaled
    says: ["It is {x_scaled}, plus {y_scaled}", "Add two things: {x_scaled}, and {y_scaled}", "Start with {x_scaled}, and add {y_scaled}", "One part is {x_scaled}; on top of that comes {y_scaled}"]
  mean:
    is: (x_scaled + y_scaled) / 2
    says: ["Take {x_scaled}, and {y_scaled}; then average the two", "It is the mean of two numbers: {x_scaled}, and {y_scaled}", "Add {x_scaled} to {y_scaled}, and halve the sum", "It lies midway between two values, one being {x_scaled} and the other {y_scaled}"]
  mixture:
    is: percent * x_scaled + (1 - percent) * y_scaled
    says: ["It is a weighted average, with {percent}% of the weight on {x_scaled}, and the rest on {y_scaled}", "Give {x_scaled} a weight of {percent}%, and {y_scaled} the remaining weight", "Blend two numbers, {x_scaled} at {percent}% and {y_scaled} at whatever makes up 100%", "In a weighted mean, {percent} per cent of the votes go to {x_scaled}; all others go to {y_scaled}"]
  root:
    is: points * sqrt(x_scaled) + y_scaled
    says: ["Work out {x_scaled}, take its square root and multiply by {points}; then add {y_scaled}", "To {y_scaled}, add {points} times the square root of this: {x_scaled}", "Start from {x_scaled}; its square root counts {points} times, and {y_scaled} is added to that", "The base is {y_scaled}. A premium comes on top: find {x_scaled}, and pay {points} for each unit of its square root"]
  logarithm:
    is: points * ln(x) + y_scaled
    needs: [x large]
    says: ["Multiply the natural logarithm of {x} by {points}, and add {y_scaled}", "To {y_scaled}, add {points} times the natural log of {x}", "The natural logarithm of {x} counts {points} times, and {y_scaled} is added to that", "Put {x} on the natural log scale, where each unit is worth {points}; then top that up with {y_scaled}"]
  logarithm_of_more:
    is: more_points * ln(1 + x)
    needs: [x small]
    says: ["Add 1 to {x}, take the natural logarithm, and multiply by {more_points}", "It is {more_points} times the natural log of one more than {x}", "Take the natural logarithm of the sum of 1 and {x}; that counts {more_points} times", "Shift {x} up by one and put it on the natural log scale, where each unit is worth {more_points}"]
  geometric:
    is: sqrt(fraction(x) * y)
    says: ["It is the geometric mean of {x} and {y}", "Multiply {x} by {y}, and take the square root", "Take the square root of the product of {x} and {y}", "It is the side of a square with the same area as a rectangle that measures {x} by {y}"]
  harmonic:
    is: 2 * fraction(x_scaled) * y_scaled / (x_scaled + y_scaled)
    needs: [x positive]
    says: ["It is the harmonic mean of two numbers: {x_scaled}, and {y_scaled}", "Take {x_scaled}, and {y_scaled}; divide twice their product by their sum", "Work out {x_scaled}, and {y_scaled}; then take their harmonic mean", "Combine two values as an F1 score combines precision and recall: one is {x_scaled}, the other {y_scaled}"]
  better:
    is: greatest(x_scaled, y_scaled)
    says: ["It is the larger of two numbers: {x_scaled}, and {y_scaled}", "Take {x_scaled}, or {y_scaled}, whichever is higher", "Work out {x_scaled}, and {y_scaled}; the maximum counts", "Normally it is {x_scaled}, but it may not fall under {y_scaled}"]
  weaker:
    is: least(x_scaled, y_scaled)
    says: ["It is the smaller of two numbers: {x_scaled}, and {y_scaled}", "Take {x_scaled}, or {y_scaled}, whichever is lower", "Work out {x_scaled}, and {y_scaled}; the minimum counts", "Normally it is {x_scaled}, but it may not go beyond {y_scaled}"]
  blocks:
    is: points * floor(x / x_step) + y_scaled
    needs: [x whole]
    says: ["Give {points} points for every full {x_step} of {x}, and add {y_scaled}", "Divide {x} by {x_step}, round down and multiply by {points}; then add {y_scaled}", "To {y_scaled}, add {points} for each complete block of {x_step} in {x}", "Pack {x} into boxes of {x_step}. Each box that is filled earns {points}, the remainder earns nothing, and {y_scaled} comes on top"]
  base:
    is: more_points + x_scaled
    says: ["Add {more_points} to this: {x_scaled}", "Each one starts at {more_points}, and gains {x_scaled}", "Work out {x_scaled}, and add a flat {more_points}", "There is a standing charge of {more_points}; the variable part is {x_scaled}"]
  unequal_mean:
    is: (points * x_scaled + y_scaled) / (points + 1)
    test_only: ["Average a list in which one value occurs {points} times and another once. The repeated one is {x_scaled}; the single one is {y_scaled}"]
  best_and_rest:
    is: greatest(x_scaled, y_scaled) + percent * least(x_scaled, y_scaled)
    test_only: ["There are two marks, one being {x_scaled} and the other {y_scaled}. The larger one counts in full, and {percent} per cent of the smaller one is added"]
  parallel:
    is: fraction(x_scaled) * y_scaled / (x_scaled + y_scaled)
    needs: [x positive]
    test_only: ["Combine two values as resistors in parallel combine, by their product over their sum: one is {x_scaled}, the other {y_scaled}"]
  roots:
    is: points * sqrt(x_scaled) + more_points * sqrt(y_scaled)
    test_only: ["Work out two amounts: first, {x_scaled}; second, {y_scaled}. Add {points} times the square root of the first to {more_points} times the square root of the second"]
  synergy:
    is: x_scaled + y_scaled + fraction(x_scaled) * y_scaled / 100
    test_only: ["Take {x_scaled}, and {y_scaled}. Add them up, with a hundredth of their product on top"]
  started_blocks:
    is: more_points * ceil(x / x_step) + y_scaled
    needs: [x whole]
    test_only: ["Load {x} into vans that hold {x_step} each, and charge {more_points} per van, full or not. To the whole charge, add {y_scaled}"]
  threshold_bonus:
    is: y_scaled + (more_points if x >= x_high else points if x >= x_low else 0)
    test_only: ["Start from {y_scaled}. One award at most is added: {more_points} with {x} at {x_high} or higher, or else {points} with {x} at {x_low} or higher"]
adjusted:
  boosted:
    is: x * (1 + y / y_high)
    says: ["Divide {y} by {y_high} and add 1; multiply {x} by that", "It is {x} times a multiplier, which is 1 plus the ratio of {y} to {y_high}", "Raise {x} by a fraction of itself, namely {y} over {y_high}", "Mark {x} up in proportion to {y}, at a rate that doubles it when the latter reaches {y_high}"]
  damped:
    is: x / (1 + y / y_mid)
    says: ["Divide {y} by {y_mid} and add 1; divide {x} by that", "It is {x} over a damper, which is 1 plus the ratio of {y} to {y_mid}", "Form 1 plus the quotient of {y} and {y_mid}, and use it as the divisor of {x}", "Deflate {x} with a divisor that starts at 1 and grows evenly, by 1 for every {y_mid} of {y}"]
  discounted:
    is: x * (1 - y / y_ceiling)
    needs: [y even, y column]
    says: ["Divide {y} by {y_ceiling} and take that from 1; multiply {x} by the result", "It is {x} times a multiplier, which is 1 minus the ratio of {y} to {y_ceiling}", "Reduce {x} by a fraction of itself, namely {y} over {y_ceiling}", "Write {x} down in a straight line with {y}, at a rate that leaves nothing when the latter reaches {y_ceiling}"]
  by_case:
    is: x * (factor if test else 1)
    says: ["It is {x}, multiplied by {factor} if {test}", "Take {x}; where {test}, it counts {factor} times", "If {test}, use {factor} times {x}, and otherwise the plain value", "Leave {x} as it is, except that a coefficient of {factor} applies whenever {test}"]
  discount_if:
    is: x * (1 - (percent if test else 0))
    says: ["It is {x}, less {percent}% if {test}", "Take {x}; where {test}, knock off {percent} per cent", "If {test}, {x} {is} given a discount of {percent}%; otherwise it stands", "Count {x} in full, though {percent} per cent of it is waived whenever {test}"]
  surcharge_above:
    is: x * (1 + (percent if y > y_mid else 0))
    says: ["It is {x}, plus {percent}% for those with {y} above {y_mid}", "Take {x}, and raise it by {percent} per cent for those with {y} greater than {y_mid}", "With {y} over {y_mid}, {x} {is} given a surcharge of {percent}%; otherwise it stands", "A premium of {percent} per cent is put on {x}, but only with {y} strictly beyond {y_mid}"]
  tiered:
    is: points * least(x, x_mid) + more_points * (greatest(x, x_mid) - x_mid)
    says: ["Each unit of {x} counts {points} up to {x_mid}, and each further one {more_points}", "Apply a rate of {points} to the first {x_mid} of {x}, and {more_points} to the rest", "Multiply the part of {x} above {x_mid} by {more_points} and the part up to there by {points}, and add them", "It works like a tax on {x} with two marginal rates: {points} per unit in the lower bracket, which ends at {x_mid}, and {more_points} in the upper one"]
  tapered:
    is: x - percent * (greatest(x, x_mid) - x_mid)
    says: ["Take {x}, and deduct {percent}% of whatever lies above {x_mid}", "Up to {x_mid}, count {x} in full; the excess is cut by {percent} per cent", "It is {x}, with a rebate of {percent}% on the part beyond {x_mid}", "We keep all of the first {x_mid} of {x}, but lose {percent} per cent of anything further"]
  clamped:
    is: least(greatest(x, x_low), x_high) + y_matched
    says: ["Clamp {x} to the range from {x_low} to {x_high}, and add {y_matched}", "Count {x} as at least {x_low} and at most {x_high}; then add {y_matched}", "Give {x} a floor of {x_low} and a cap of {x_high}; then add {y_matched}", "Pull {x} back to {x_high} if higher, or up to {x_low} if lower; on top comes {y_matched}"]
  two_rates:
    is: x * (more_points if test else points if other_test else 1)
    says: ["Multiply {x} by {more_points} if {test}, or else by {points} if {other_test}; in other cases leave it", "It is {x} times a weight: {more_points} where {test}, failing that {points} where {other_test}, and 1 elsewhere", "If {test}, count {x} {more_points} times. If not, count it {points} times where {other_test}, and once for the rest", "Take {x} at face value, with two exceptions, of which the first prevails: it is worth {more_points} times as much when {test}, and {points} times as much when {other_test}"]
  either:
    is: x_scaled if test else y_scaled
    says: ["If {test}, it is {x_scaled}; otherwise it is {y_scaled}", "Use {y_scaled}, but where {test}, use {x_scaled} instead", "It is {x_scaled} where {test}, and {y_scaled} elsewhere", "Unless {test}, go by {y_scaled}; in that one case, go by {x_scaled}"]
  compounded:
    is: x * square(1 + percent) + y_matched
    test_only: ["Let {x} grow by {percent} per cent, twice in a row with compounding; then add {y_matched}"]
  net_of_markup:
    is: x / (1 + percent) + y_matched
    test_only: ["Suppose that {x} already included a tax of {percent} per cent of the net amount. Find that net amount, and add {y_matched}"]
  shrunk:
    is: x_mid + percent * (x - x_mid)
    test_only: ["Pull {x} towards {x_mid}, so that only {percent} per cent of the distance between them remains"]
  deductible:
    is: percent * (greatest(x, x_low) - x_low) + y_matched
    test_only: ["Treat {x} as an insurance claim: the first {x_low} is not covered, and {percent} per cent of anything beyond that is paid out. On top of the payout comes {y_matched}"]
  cliff:
    is: x * (factor if x > x_mid else 1) + y_matched
    test_only: ["With {x} strictly beyond {x_mid}, all of it counts {factor} times, and otherwise once; on top comes {y_matched}"]
  root_boost:
    is: x * sqrt(1 + y / y_mid)
    test_only: ["Scale {x} by a square root, namely that of 1 plus the ratio of {y} to {y_mid}"]
distance:
  distance:
    is: abs(x - x_mid) + y_matched
    says: ["Take the absolute difference between {x} and {x_mid}, and add {y_matched}", "To {y_matched}, add the distance of {x} from {x_mid}", "Subtract {x_mid} from {x} and drop the sign; then add {y_matched}", "The target for {x} is {x_mid}. Count the miss, whichever way it goes, and top it up with {y_matched}"]
  square:
    is: square(x_scaled)
    needs: [x even]
    says: ["Work out {x_scaled}, and square it", "It is the square of this: {x_scaled}", "Take {x_scaled}, and raise the result to the power of 2", "Find {x_scaled}; what we want is the area of a square with that side"]
  percent_off:
    is: 100 * fraction(abs(x - x_mid)) / x_mid
    says: ["It is the absolute difference between {x} and {x_mid}, as a percentage of {x_mid}", "Say by how many per cent {x} would miss a target of {x_mid}, ignoring the sign", "Take the distance of {x} from {x_mid}, divide it by {x_mid} and multiply by 100", "Treat {x_mid} as the true value and {x} as an estimate of it; we want the absolute percentage error"]
  off_average:
    is: abs(x - x_mean)
    needs: [x column]
    says: ["It is the absolute difference between {x} and {x_mean}", "Take the distance of {x} from {x_mean}", "Subtract {x_mean} from {x}, and drop the sign", "It measures how far {x} would have to move, up or down, to meet {x_mean}"]
  gap:
    is: abs(x - y_matched)
    says: ["It is the absolute difference between two numbers: {x}, and {y_matched}", "Work out {y_matched}, and take its distance from {x}", "Subtract {y_matched} from {x}, and drop the sign", "Set {x} against {y_matched}, and take the lesser from the greater"]
  hypotenuse:
    is: sqrt(square(x_scaled) + square(y_scaled))
    says: ["Take {x_scaled}, and {y_scaled}; square both, add them, and take the square root", "It is the Euclidean length of a vector with two components: {x_scaled}, and {y_scaled}", "It is the root of the sum of the squares of two numbers: {x_scaled}, and {y_scaled}", "It is the hypotenuse of a right triangle, one leg being {x_scaled} and the other {y_scaled}"]
  lopsided:
    is: points * (x - x_mid) if x > x_mid else more_points * (x_mid - x)
    says: ["Take the distance of {x} from {x_mid}; multiply it by {points} if the value is above, and by {more_points} if it is below", "Each unit of {x} over {x_mid} costs {points}, and each unit short of that costs {more_points}", "Compare {x} with {x_mid}: a shortfall counts {more_points} times, and a surplus {points} times, both as positive amounts", "The target for {x} is {x_mid}. The penalty per unit is {more_points} for undershooting and {points} for overshooting"]
  shortfall:
    is: x_high - least(x, x_high) + y_matched
    says: ["Take the shortfall of {x} against {x_high}, or zero if there is none, and add {y_matched}", "Subtract {x} from {x_high}, stopping at zero; then add {y_matched}", "To {y_matched}, add whatever is missing from {x} to reach {x_high}, if anything", "Count the headroom that is left between {x} and a limit of {x_high}, which is nil once the limit is passed; on top comes {y_matched}"]
  outside_band:
    is: greatest(x, x_high) - x_high + x_low - least(x, x_low) + y_matched
    test_only: ["The tolerated band for {x} runs from {x_low} to {x_high}. Take how far outside it the value lies, which is nil inside, and add {y_matched}"]
  nearer_mark:
    is: least(abs(x - x_low), abs(x - x_high)) + y_matched
    test_only: ["There are two marks, {x_low} and {x_high}. Take the unsigned distance from {x} to the nearer one; on top comes {y_matched}"]
  symmetric_error:
    is: 200 * fraction(abs(x - x_mid)) / (x + x_mid)
    test_only: ["Set the unsigned gap between {x} and {x_mid} against the mean of those two, and give that in per cent (200 times the gap over their sum)"]
  city_blocks:
    is: abs(x - x_mid) / x_step + abs(y - y_mid) / y_step
    test_only: ["Count the steps, fractions included, that would bring {x} to {x_mid} and {y} to {y_mid}. A step moves the former by {x_step} or the latter by {y_step}, in either direction"]

# What may be done to a whole formula, in a further sentence.
finish:
  capped:
    is: least(it, it_high)
    says: ["Cap the result at {it_high}", "It can never exceed {it_high}, so use that for anything higher", "Results above {it_high} count as {it_high}", "Whatever comes out, none gets more than {it_high}"]
  floored:
    is: greatest(it, it_low)
    says: ["Give the result a floor of {it_low}", "It can never be less than {it_low}, so use that for anything lower", "Results below {it_low} count as {it_low}", "Whatever comes out, each is guaranteed at least {it_low}"]
  bonus:
    is: it + (it_step if test else 0)
    says: ["Finally, add {it_step} if {test}", "Where {test}, there is a bonus of {it_step} at the end", "If {test}, the result goes up by {it_step}", "Last of all, an allowance of {it_step} is granted whenever {test}"]
  penalty:
    is: it + (0 if test else it_step)
    says: ["Finally, add {it_step} unless {test}", "The result goes up by {it_step} for all but those where {test}", "If {test}, stop there; otherwise add {it_step} at the end", "Last of all comes a supplement of {it_step}, from which there is an exemption whenever {test}"]
  doubled:
    is: it * (2 if test else 1)
    says: ["Finally, double it if {test}", "Where {test}, the result counts twice", "If {test}, multiply the result by 2", "Last of all, it is worth twice as much whenever {test}"]
  marked_up:
    is: it * (1 + percent)
    says: ["Finally, add {percent}% of the result to it", "Raise the result by {percent} per cent", "A markup of {percent}% of the result goes on top of it", "That is the net figure; we use the gross one, which is {percent} per cent higher"]
  halfway_up:
    is: (it + it_high) / 2
    test_only: ["We then move halfway from there to {it_high}"]
  excess_halved:
    is: it - (greatest(it, it_mid) - it_mid) / 2
    test_only: ["Halve whatever part of the result lies above {it_mid}, and keep the rest in full"]
  waived:
    is: it * (1 if test else 1 - percent)
    test_only: ["The full result holds only when {test}; all others forfeit {percent} per cent of it"]
scale_up:
  scaled_up:
    is: number * it
    says: ["Then multiply the whole result by {number}", "Scale the whole result by a factor of {number}", "The outcome is then taken {number} times", "Each unit of the whole result is worth {number} points, and the points are what we want"]
scale_down:
  scaled_down:
    is: it / number
    says: ["Then divide the whole result by {number}", "Express the whole result in units of {number}", "The outcome is then divided by {number}", "It takes {number} units of the whole result to make one point, and the points, with their fractions, are what we want"]
times:
  times:
    is: number * x
    says: ["{number} times {x}", "{x} multiplied by {number}", "{x} times {number}", "{x} at a rate of {number} per unit"]
over:
  over:
    is: x / number
    says: ["{x} divided by {number}", "{x} in units of {number}", "the quotient of {x} and {number}", "{x} scaled down by a factor of {number}"]

# Conditions, as statements.
rule:
  both:
    is: p and q
    says: ["{p} and {q}", "{p}, and also {q}", "{p}, provided that {q}", "{p} while at the same time {q}"]
  any:
    is: p or q
    says: ["{p} or {q}", "{p}, or else {q}", "at least one of these holds: {p}; {q}", "{p} or, failing that, {q}"]
  unless:
    is: p and not q
    says: ["{p}, unless {q}, which rules it out", "{p}, leaving out any where {q}", "{p}, but not if {q}", "{p}, although it is ruled out when {q}"]
  just_one:
    is: p and not q or q and not p
    says: ["{p} or {q}, but not both", "exactly one of these holds: {p}; {q}", "one of these is true and the other false: {p}; {q}", "two checks disagree: whether {p}, and whether {q}"]
  two_of_three:
    is: p and (q or r) or q and r
    says: ["at least two of these hold: {p}; {q}; {r}", "two or all three of these are true: {p}; {q}; {r}", "most of these three apply: {p}; {q}; {r}", "no more than one of these checks fails: {p}; {q}; {r}"]
  and_any:
    is: p and (q or r)
    says: ["{p}, and in addition either {q} or {r} (or both)", "{p}, and at least one of these holds too: {q}; {r}", "either {q} or {r} (or both), provided in every case that {p}", "{p}, which is a must, and these two do not both fail: {q}; {r}"]
  or_both:
    is: p or q and r
    says: ["{p}, or else both of these hold: {q}; {r}", "it is true both that {q} and that {r}, or alternatively {p}", "{p}, or, as a second route, {q} and at the same time {r}", "{p}, which is enough by itself, or two lesser signs come together: {q}; {r}"]
  all_three:
    is: p and q and not r
    test_only: ["two signs are present and a third is absent. Present: {p}; {q}. Absent: {r}"]
  either_barring:
    is: (p or q) and not r
    test_only: ["at least one of two things is true ({p}; {q}), and it is false that {r}"]
  by_branch:
    is: q and p or not q and r
    test_only: ["it passes the check for its kind. For those where {q}, the check is that {p}; for all others, that {r}"]
high:
  above_average:
    is: x > x_mean * (1 + percent)
    needs: [x column, x positive]
    says: ["{x} {is} more than {percent}% above {x_mean}", "{x} {is} higher than {x_mean} by over {percent} per cent", "{x} {is} above {x_mean} plus {percent}%", "{x} would still be above {x_mean} if the latter rose by {percent} per cent"]
  lower_bar:
    is: x >= x_high or test and x >= x_mid
    says: ["{x} {is} at least {x_high}, or at least {x_mid} if {test}", "{x} {is} {x_mid} or more where {test}, and {x_high} or more elsewhere", "{x} {is} no less than {x_high}, a bar that drops to {x_mid} if {test}", "{x} {is} at or above the pass mark, which is {x_mid} when {test} and {x_high} in all other cases"]
  higher_bar:
    is: x > x_high or x > x_mid and not test
    says: ["{x} {is} above {x_mid}, or rather above {x_high} if {test}", "{x} {is} over {x_high} where {test}, and over {x_mid} elsewhere", "{x} {is} greater than {x_mid}, a bar that rises to {x_high} if {test}", "{x} {is} strictly beyond the limit, which is {x_mid} as a rule but {x_high} when {test}"]
low:
  below_average:
    is: x < x_mean * (1 - percent)
    needs: [x column, x positive]
    says: ["{x} {is} more than {percent}% below {x_mean}", "{x} {is} lower than {x_mean} by over {percent} per cent", "{x} {is} under {x_mean} less {percent}%", "{x} would still be under {x_mean} if the latter fell by {percent} per cent"]
  looser_limit:
    is: x <= x_low or test and x <= x_mid
    says: ["{x} {is} at most {x_low}, or at most {x_mid} if {test}", "{x} {is} {x_mid} or less where {test}, and {x_low} or less elsewhere", "{x} {is} no more than {x_low}, a limit that rises to {x_mid} if {test}", "{x} {is} at or under the allowance, which is {x_mid} when {test} and {x_low} in all other cases"]
middling:
  between:
    is: x >= x_low and x <= x_high
    says: ["{x} {is} between {x_low} and {x_high}, inclusive", "{x} {is} at least {x_low} and at most {x_high}", "{x} {is} in the range from {x_low} to {x_high}, both ends included", "{x} {is} neither under {x_low} nor over {x_high}"]
  strictly_between:
    is: x > x_low and x < x_high
    says: ["{x} {is} strictly between {x_low} and {x_high}", "{x} {is} above {x_low} but below {x_high}", "{x} {is} between {x_low} and {x_high}, both ends excluded", "{x} {is} past {x_low} without reaching {x_high}"]
  from_up_to:
    is: x >= x_low and x < x_high
    says: ["{x} {is} at least {x_low} but under {x_high}", "{x} {is} {x_low} or more, and less than {x_high}", "{x} {is} from {x_low} up to, but not including, {x_high}", "{x} {is} short of {x_high}, though not of {x_low}"]
  near:
    is: abs(x - x_mid) <= x_step
    needs: [x whole]
    says: ["{x} {is} within {x_step} of {x_mid}, inclusive", "{x} {is} no more than {x_step} away from {x_mid}", "{x} {is} {x_mid}, plus or minus at most {x_step}", "{x} {is} on a target of {x_mid}, with a tolerance of up to and including {x_step} either way"]
extreme:
  outside:
    is: x < x_low or x > x_high
    says: ["{x} {is} below {x_low} or above {x_high}", "{x} {is} either under {x_low} or over {x_high}", "{x} {is} outside the closed range from {x_low} to {x_high}", "{x} {is} out of bounds, {x_low} being the lowest value allowed and {x_high} the highest"]
  at_the_ends:
    is: x <= x_low or x >= x_high
    says: ["{x} {is} at most {x_low} or at least {x_high}", "{x} {is} either {x_low} or less, or {x_high} or more", "{x} {is} not strictly between {x_low} and {x_high}", "{x} {is} as low as {x_low} or lower, or else as high as {x_high} or higher"]
  far:
    is: abs(x - x_mid) > x_step
    needs: [x whole]
    says: ["{x} {is} more than {x_step} away from {x_mid}", "the distance of {x} from {x_mid} is over {x_step}", "{x} {is} further than {x_step} from {x_mid}", "{x} {is} off a target of {x_mid} by more than {x_step}, in either direction"]
period:
  from_until:
    is: day >= start and day < end
    says: ["{day} is on or after {start} and before {end}", "{day} falls from {start} up to, but not including, {end}", "{day} is before {end}, but not before {start}", "{day} lies in a window that opens on {start} and is already shut on {end}"]
  through:
    is: day >= start and day < end
    says: ["{day} is between {start} and {last_day}, both whole days included", "{day} falls from {start} through the end of {last_day}", "{day} lies in the period whose first day is {start} and whose last is {last_day}", "{day} falls on none of the days before {start} or after {last_day}"]
  days_before:
    is: day >= start and day < end
    says: ["{day} is in the {days} days before {end}, that day not counted", "{day} falls before {end}, by {days} days at most", "{day} lies in the {days} whole days that end with {last_day}", "{day} is one of the {days} calendar days leading up to {end}, which is itself too late"]
  days_from:
    is: day >= start and day < end
    says: ["{day} is in the {days} days that begin with {start}", "{day} falls on {start} or less than {days} days later", "{day} lies in the first {days} days, counting {start} as day one", "{day} is covered by a term of {days} calendar days, of which {start} is the first"]
  in_year:
    is: year(day) == year
    says: ["{day} is in {year}", "{day} falls in the year {year}", "{day} lies within calendar year {year}", "{day} is some time during {year}"]
season:
  months:
    is: month(day) >= first_month and month(day) <= last_month
    says: ["{day} is in the months from {first_month} through {last_month}, of any year", "{day} falls between the start of {first_month} and the end of {last_month}, whatever the year", "{day} has a month from {first_month} to {last_month}, inclusive", "{day} is in our season, which opens with {first_month} and closes when {last_month} is over, every year"]
  other_months:
    is: month(day) < first_month or month(day) > last_month
    says: ["{day} is not in the months from {first_month} through {last_month}, in any year", "{day} falls before {first_month} or after {last_month} of its year", "{day} has a month earlier than {first_month} or later than {last_month}", "{day} misses our yearly break, which lasts from the beginning of {first_month} until {last_month} is over"]
  weekend:
    is: is_weekend(day)
    says: ["{day} is a Saturday or a Sunday", "{day} falls on a weekend", "{day} is not a weekday (Monday to Friday)", "{day} is one of the two days after a Friday"]
  weekday:
    is: not is_weekend(day)
    says: ["{day} is a weekday (Monday to Friday)", "{day} does not fall on a weekend", "{day} is neither a Saturday nor a Sunday", "{day} is in the five-day working week, holidays or not"]
  early_in_month:
    is: day_of_month(day) <= nth
    says: ["{day} is in the first {nth} days of a month", "{day} falls on day {nth} of its month or earlier", "{day} has a day of the month of at most {nth}", "{day} comes no later in its month than day {nth}"]
  late_in_month:
    is: day_of_month(day) > nth
    says: ["{day} is after day {nth} of its month", "{day} does not fall in the first {nth} days of a month", "{day} has a day of the month above {nth}", "{day} comes when at least {nth} whole days of its month have gone by"]
long:
  longer:
    is: length(text) > letters
    says: ["{text} {is} longer than {letters} characters", "{text} {is} over {letters} characters long", "the length of {text} exceeds {letters} characters", "{text} would not fit into a field of {letters} characters"]
short:
  shorter:
    is: length(text) <= letters
    says: ["{text} {is} no longer than {letters} characters", "{text} {is} at most {letters} characters long", "the length of {text} is {letters} characters or less", "{text} would fit into a field of {letters} characters"]
presence:
  present:
    is: not is_missing(text)
    says: ["{text} {is} known", "{text} {is} not missing", "there is a value for {text}", "somebody has filled in {text}"]
  missing:
    is: is_missing(text)
    says: ["{text} {is} missing", "{text} {is} not on record", "there is no value for {text}", "nobody has filled in {text}"]

# Classes. Their labels are `bottom`, `middle`, `upper` if there are four, and `top`.
class:
  from_the_top:
    is: top if x >= x_high else middle if x >= x_low else bottom
    says: ["It is {top} if {x} {is} at least {x_high}, else {middle} if at least {x_low}, and {bottom} otherwise", "By {x}: {bottom} below {x_low}, {middle} from {x_low} to under {x_high}, and {top} from {x_high}", "With {x} at {x_high} or more it is {top}, under {x_low} it is {bottom}, and in between {middle}", "All start as {bottom}. They are promoted to {middle} when {x} {is} as high as {x_low}, and again, to {top}, on reaching {x_high}"]
  from_the_bottom:
    is: bottom if x <= x_low else middle if x <= x_high else top
    says: ["It is {bottom} if {x} {is} at most {x_low}, else {middle} if at most {x_high}, and {top} otherwise", "By {x}: {top} above {x_high}, {middle} above {x_low} up to and including {x_high}, and {bottom} for the rest", "With {x} at {x_low} or less it is {bottom}, over {x_high} it is {top}, and in between {middle}", "The default is {middle}. It takes {x} strictly beyond {x_high} to be {top}, and any that fail to exceed {x_low} are {bottom}"]
  fast_track:
    is: top if x >= x_high or test else middle if x >= x_low else bottom
    says: ["It is {top} if {test} or {x} {is} at least {x_high}; else {middle} from {x_low}, and {bottom} below that", "By {x}: {bottom} below {x_low}, {top} from {x_high}, and {middle} in between. But where {test}, it is always {top}", "If {test}, it is {top}. For the others go by {x}: {top} from {x_high}, {middle} from {x_low}, or else {bottom}", "There are two ways to be {top}: {test}, or {x} {is} as high as {x_high}. Of the rest, those short of {x_low} are {bottom}, which leaves {middle}"]
  checks:
    is: top if x >= x_mid and q else middle if x >= x_mid or q else bottom
    says: ["There are two tests: {x} {is} at least {x_mid}; {q}. Passing both is {top}, one is {middle}, and none is {bottom}", "It is {top} if {x} {is} {x_mid} or more and {q}, {middle} if only one of these holds, and {bottom} otherwise", "Give a point if {q}, and a point if {x} {is} no less than {x_mid}. No points is {bottom}, one is {middle}, and two is {top}", "All start as {top}, and go down one step, to {middle} and then {bottom}, for each of these that fails: {x} {is} as high as {x_mid}; {q}"]
  gate:
    is: bottom if x < x_mid else top if q else middle
    says: ["It is {bottom} if {x} {is} below {x_mid}. The others are {top} if {q}, and {middle} if not", "With {x} at {x_mid} or more it is {top} where {q} and {middle} elsewhere; under {x_mid} it is {bottom}", "It is {top} if {x} {is} at least {x_mid} and {q}; {middle} if only the first holds; and {bottom} otherwise", "To get out of {bottom}, {x} must be as high as {x_mid}. That earns {middle}, which is upgraded to {top} whenever {q}"]
  four:
    is: top if x >= x_high else upper if x >= x_mid else middle if x >= x_low else bottom
    says: ["By {x}: {top} from {x_high}, {upper} from {x_mid}, {middle} from {x_low}, and {bottom} below that", "It is {bottom} if {x} {is} under {x_low}, {middle} if under {x_mid}, {upper} if under {x_high}, and {top} otherwise", "The classes are {bottom}, {middle}, {upper} and {top}; the last three begin with {x} at {x_low}, {x_mid} and {x_high}, inclusive", "Count how many of the marks {x_low}, {x_mid} and {x_high} {x} {is} at or above. All three is {top}, and each one fewer is a step down, through {upper} and {middle} to {bottom}"]
  demoted:
    is: top if x >= x_high and not test else middle if x >= x_low else bottom
    test_only: ["Those with {x} short of {x_low} are {bottom}, and the rest {middle}. On reaching {x_high} they move up to {top}, which is barred whenever {test}"]
  own_ladder:
    is: top if x >= x_high or test and x >= x_mid else middle if x >= x_low else bottom
    test_only: ["The bar for {top} is at {x_mid} when {test}, and at {x_high} otherwise; {x} must reach it. Under that it is {middle}, down to and including {x_low}, and then {bottom}"]
  rescued:
    is: top if x > x_high else middle if x > x_low or test else bottom
    test_only: ["It is {top} with {x} strictly beyond {x_high} or, failing that, {middle} if strictly beyond {x_low}. The remainder are {bottom}, but are lifted one step whenever {test}"]

# What a request asks to see, without an article. Figures are of a group's rows.
figure:
  range:
    is: max(x) - min(x)
    says: ["range of {x} (highest minus lowest)", "gap between the extremes of {x}", "difference between the extremes of {x}", "amount by which the top value of {x} exceeds the bottom one"]
  midrange:
    is: (max(x) + min(x)) / 2
    says: ["midrange of {x} (halfway between its extremes)", "mean of the two extremes of {x}", "midpoint of the range of {x}", "value halfway from the least to the greatest of {x}"]
  peak_over_mean:
    is: max(x) - avg(x)
    says: ["maximum minus the mean of {x}", "gap between the maximum of {x} and its mean", "distance from the average of {x} up to its maximum", "margin by which the top value of {x} beats its average"]
  peak_to_mean:
    is: max(x) / avg(x)
    needs: [x positive]
    says: ["peak-to-average ratio of {x}", "maximum of {x} divided by its mean", "ratio of the highest value of {x} to its average", "top value of {x} as a multiple of its average"]
  root_mean_square:
    is: sqrt(avg(square(x)))
    says: ["root mean square of {x}", "quadratic mean of {x}", "RMS value of {x}", "square root of the average square of {x}"]
  geometric_mean:
    is: exp(avg(ln(x)))
    needs: [x positive]
    says: ["geometric mean of {x}", "geometric average of {x}", "mean of {x} (geometric rather than arithmetic)", "average of {x} taken on a log scale (converted back afterwards)"]
  weighted:
    is: sum(fraction(x) * y) / sum(y)
    needs: [y positive, y summable]
    says: ["average of {x} weighted by {y}", "weighted mean of {x} (with {y} as weights)", "mean of {x} using {y} as weights", "average of {x} in which each row counts in proportion to {y}"]
  ratio_of_sums:
    is: sum(x) / sum(y)
    needs: [x summable, y summable, y positive]
    says: ["sum of {x} divided by the sum of {y}", "ratio of the total of {x} to the total of {y}", "total of {x} per unit of the total of {y}", "pooled rate of {x} per unit of {y} (from the two totals)"]
  sum_where:
    is: sum(x if test else 0)
    needs: [x summable]
    says: ["sum of {x} over just those where {test} (0 if none)", "subtotal of {x} for those where {test} (0 if none)", "total of {x} counting only those where {test} (or else 0)", "part of the sum of {x} that comes from those where {test} (which may be 0)"]
  share_where:
    is: 100 * fraction(sum(x if test else 0)) / sum(x)
    needs: [x summable, x positive]
    says: ["percentage of the sum of {x} that is due to those where {test}", "share (in per cent) of the total of {x} held by those where {test}", "percentage of the total of {x} coming from those where {test}", "contribution (out of 100) to the sum of {x} made by those where {test}"]
  different:
    is: distinct(kind)
    says: ["number of different values of {kind}", "distinct count of {kind}", "count of unique values of {kind}", "number of values that {kind} takes (each counted once)"]
  above_mark:
    is: sum(1 if x > x_mid else 0)
    says: ["number of them with {x} above {x_mid}", "count of those with {x} over {x_mid}", "number of rows with {x} greater than {x_mid}", "tally of cases with {x} strictly beyond {x_mid}"]
  capped_mean:
    is: avg(least(x, x_high))
    says: ["average of {x} with each value capped at {x_high}", "mean of {x} after limiting each value to {x_high}", "average of {x} when values above {x_high} count as {x_high}", "mean of {x} once values higher than {x_high} are cut back to that"]
output:
  in_thousands:
    is: x / 1000
    needs: [x huge]
    says: ["value of {x} in thousands", "value of {x} divided by 1000", "amount of {x} in units of 1000", "thousandth part of {x}"]
  ratio_of:
    is: x / y
    needs: [y positive, y small]
    says: ["ratio of {x} to {y}", "value of {x} per unit of {y}", "quotient of {x} over {y}", "result of dividing {x} by {y}"]
  over_average:
    is: x - x_mean
    needs: [x column]
    says: ["value of {x} minus {x_mean}", "signed difference of {x} from {x_mean} (positive if above)", "excess of {x} over {x_mean} (negative if below)", "margin by which {x} tops {x_mean} (with a minus sign if it trails)"]
  percent_of_average:
    is: 100 * fraction(x) / x_mean
    needs: [x column, x positive]
    says: ["value of {x} as a percentage of {x_mean}", "percentage that {x} would be of {x_mean}", "ratio (in per cent) of {x} to {x_mean}", "index of {x} on which 100 is {x_mean}"]
  with_markup:
    is: x * (1 + percent)
    needs: [x money]
    says: ["value of {x} plus {percent}%", "value of {x} after an increase of {percent} per cent", "amount of {x} marked up by {percent}%", "level that {x} would reach by growing {percent} per cent"]
  with_discount:
    is: x * (1 - percent)
    needs: [x money]
    says: ["value of {x} less {percent}%", "value of {x} after a cut of {percent} per cent", "amount of {x} marked down by {percent}%", "level that {x} would sink to by shrinking {percent} per cent"]
  excess:
    is: greatest(x, x_mid) - x_mid
    says: ["excess of {x} over {x_mid} (0 if there is none)", "amount by which {x} passes {x_mid} (or else 0)", "surplus of {x} beyond {x_mid} (never below 0)", "overrun of {x} against a limit of {x_mid} (0 when within it)"]
  flag:
    is: '"Yes" if test else "No"'
    says: ['answer ("Yes" or "No") to whether {test}', 'flag for whether {test} ("Yes" or "No")', 'indicator of whether {test} (as "Yes" or "No")', 'verdict on whether {test} (spelt "Yes" or "No")']
  text_length:
    is: length(text)
    says: ["length of {text} in characters", "number of characters in {text}", "character count of {text}", "width that {text} would take up (in characters)"]
  month_number:
    is: month(day)
    says: ["month of {day} (as a number from 1 to 12)", "month number of {day}", "calendar month of {day} (1 for January)", "position in the year of the month of {day} (1 to 12)"]

# Changes to a column `x`, as what follows "please". `those` are the rows.
change:
  raised:
    is: x + amount
    says: ["<raise|increase> {x} by {amount} for {those}", "<bump up|adjust upwards> {x} by {amount} on {those}", "put {x} up by {amount} for {those}", "lift {x} by {amount} on {those}"]
  lowered:
    is: x - amount
    needs: [x ample]
    says: ["<lower|reduce> {x} by {amount} for {those}", "take {amount} off {x} on {those}", "bring {x} down by {amount} for {those}", "trim {x} by {amount} on {those}"]
  multiplied:
    is: x * points
    says: ["multiply {x} by {points} for {those}", "scale {x} up by a factor of {points} on {those}", "set {x} to {points} times the present value for {those}", "make {x} {points} times as large on {those}"]
  doubled_and_raised:
    is: 2 * x + amount
    says: ["double {x} for {those}, and then add {amount} to the doubled values", "set {x} to {amount} more than twice the present value on {those}", "multiply {x} by 2 for {those}, and then raise those results by {amount}", "make {x} twice as large, with {amount} on top, for {those}"]
