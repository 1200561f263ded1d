# Model-labelled ways to put objects into words. Capitals are filled in by `writer.py`.

# An attribute W after its noun. The `tight` ones are unambiguous inside a list.
that_is: <that is|that's|thats|which is|that should be|that has to be|which must be|, which is>
that_are: <that are|which are|that are all|that should be|, all|, each|, all of them|, each one>
tight_color: >-
  6* in {W} | 4* ( {W} ) | 4* {IS} {W} | 3* <coloured|colored|painted|shaded|tinted|drawn in|done in|filled with|filled in|rendered in> {W} |
  <in|of|with> <the|a|> <colour|color> {W} | <in|of|with> <a|> {W} <colour|color|hue|shade|fill|tone|ink|paint> | in a shade of {W} |
  [ {W} ] | <colour|color><:|=|> {W} | {IS} {W} in <colour|color> |
  {IS} <coloured|colored|painted> {W} | whose <colour|color> is {W} | <in|of> a <nice|lovely|bright|deep> {W} | all in {W} | <wearing|dressed in|bathed in|inked in> {W}
color_of: 3* <the|in the|that is the|with the> <colour|color|shade|hue> of {THING} | as {W} as {THING} | <coloured|colored|{W}> like {THING}
tight_size: >-
  3* ( {W} ) | 3* {IS} {W} | <in|of|at> <a|> {W} size | size<:|=|> {W} | <drawn|sized|made> {W} | {IS} {W} in size | {IS} on the {W} side
tight_texture: >-
  10* <with|with|with|w|w/|that has|having|covered in|filled with|covered with|patterned with|decorated with|in|full of> {NOUN}
  <|||||on it|all over|inside|across it|all over it> | 3* ( {W} ) | 3* {IS} {W} | <texture|pattern|fill><:|=|> {W}
loose: 8* <,|,|,|-|.|...|/|;|:|!|–> {W} | 3* {W} | , <and|but|preferably|ideally|maybe|all|make it|just> {W} | , {W} <please|pls|one|if possible|fill|colour> | , <a|the> {W} one | <and|, and> <it is|it's|it should be|make it> {W} | , <ideally|preferably|maybe> in {W}
# In a sentence of its own. IT and BE agree with the object.
later: >-
  8* <make|keep|have|please make|and make|but make|can you make|just make|do|draw|i want|i'd like|let's make> {IT} {W} |
  5* <and|but|oh and|||> {THEY} <should be|must be|has to be|needs to be|can be|ought to be|have to be|gotta be|will be|{BE}|{BE} all> {W} |
  2* <a|the|> {W} {ONE} <||please|if you can|would be best|this time> | 2* <preferably|ideally|maybe|all|nice and|definitely|> {W} <|please|if possible> |
  <all of them|each one|every one|each of them|all of it|the whole thing> <is|are|should be|> {W} | <make sure|be sure|ensure|remember> {THEY} {BE} {W} |
  2* <make|i want|keep> the {NAME} {W} | 2* the {NAME} <{BE}|should be|must be|needs to be> {W}
later_color: >-
  10* {later} | 2* <colour|color|paint|shade|fill> {IT} <in|> {W} | 3* <the|its|their|and its|and the|> <colour|color> <is|should be|must be|:|:|=|of choice is|i want is> {W} |
  2* <use|go with|pick|choose|let's go with|in|do it in|try> {W} <|for the colour|for it|as the color|ink|paint> | {W} <is|would be> <the colour|best|good|fine|nice>
later_size: 10* {later} | 2* <the|its|> size <is|should be|:|:|=> {W} | {W} <size|in size> | as {W} as <you can|possible>
later_texture: >-
  5* {later} | 4* <give {IT}|it has|it needs|it should have|with|cover {IT} in|fill {IT} with|use> {NOUN} | <put|add> {NOUN} <on|to> {IT} |
  <the|> <pattern|texture|fill> <is|:|should be> {W}
later_count: >-
  5* {N} <of them|of em|of those|of these|in total|in all|altogether|total|copies|please|will do|should do|is enough|exactly|to be exact> |
  3* <i need|i want|make it|make|let's say|say|give me|draw|there should be|there are|exactly|maybe|about|do> {N} <|of them|of those> |
  2* <count|quantity|qty|number|amount|how many> <:|=|?|> {N} | {N}
earlier_color: >-
  <i love|i like|my favourite colour is|my favorite color is|she loves|he likes|we like|the theme is|today's colour is|our team colour is> {W}
  <so|, so|.|,|and> | <colour|color> <:|=> {W} <,|;|.> | <in|using|with> {W} <|ink|paint|crayon|pen> <,|> |
  <use|take|grab|pick> <the|your|a|> {W} <|crayon|pen|marker|paint> <and|to|.> | {W} <,|.|:|-|is my favourite ,|is the best colour so>
that_color: <|||in that colour|that color|in it|in this colour|the same colour>
again: >-
  <so|that's|that makes|i mean|yes|just|again ,|i repeat ,|remember ,|to be clear ,|in other words|so that is> {AGAIN} <|altogether|in total|ok|please|only> |
  <the|that> {NAME} <is for {person}|{BE} important|can go anywhere|should be easy to see|{BE} all i need|{BE} for {event}> |
  <i|we|they|kids> <love|like|adore|really like> {NAMES} | <put|place|keep> the {NAME} <anywhere|wherever you like|somewhere>

# A form to fill in, and an attribute KEY that is left open.
field_is: '4* = | 4* : | -\> | is | -'
field_end: "4* , | 3* | 2* ; | \\n | \\| | / | &"
field_shape: 6* shape | 2* object | type | kind | form | item | figure | name
field_count: 4* count | 2* n | number | qty | quantity | amount | how many | num | copies
field_color: 4* color | 3* colour | fill | hue | col | ink
field_size: 6* size | scale
field_texture: 3* texture | 3* pattern | style
field_place: position | place | spot
free: >-
  3* <any|whatever|whichever> {KEY} <is fine|is ok|you like|you want|will do|works|> | <the|> {KEY} <doesn't matter|is up to you|is not important|is your choice|can be anything> |
  i don't <care|mind> <about the|what|which> {KEY} | <you pick|you choose|surprise me with|choose> the {KEY} | <in|of> any {KEY}
shaped: >-
  3* <that is|that's|which is|,> {LIKE} | 4* {AS}

# One object P, and N of them: PS.
article: 30* a | 6* the | 4* one | 14* | 1 | single | <one ( 1 )|1 ( one )> | <a single|just one|only one|exactly one|one single|a lone|just a|only a> | <1|one> <x|×> | <another|this|that|some|my|your>
counted: >-
  40* {N} {PS} | 8* {SEVERAL} {PS} | 3* <exactly|just|only|precisely|all|the|these|about|a total of|some|another> {N} {PS} |
  3* <a|> <group|set|row|bunch|collection|cluster|line|batch|series|family|pack|handful|stack|lot> of {N} {PS} | 3* {N} {alike} {PS} |
  3* {N} <x|×|*> <{P}|{PS}> | 3* <{P}|{PS}> <x|×|*|times> {N} | {N} {P} | <{P}|{PS}> ( <x|> {N} ) | 2* <a|the same|one|> {P} <repeated|drawn|> {TIMES} |
  {N} <different|separate> {PS} | {N} <copies|versions|instances|lots> of <a|the|the same> {P} | {N} of <the|those|your|these> {PS} | {N} ( {N} ) {PS} | {PS} : {N} |
  <as many as|no fewer than|a grand total of|a full|a mere|not one but|make it|at most> {N} {PS} | {PS} <,|-> {N} <|of them|in all> | a {P} <,|> <times|multiplied by> {N}
counted_2: >-
  <a|one> {P} <and|plus|, and|, then|with> <another|a second|one more> <{P}|one|one just like it|of the same|like it> | a {P} and its twin
some: <some|a few|several|multiple|a bunch of|a handful of|a group of|various|a few more|||a number of|lots of|many> {PS}
vague: >-
  anything <|you like|you want|at all> | something <|nice|random|fun|pretty|simple|geometric|colourful|abstract> | whatever <|you like|you want> |
  <a|any> <random|nice|> <scene|picture|pattern|composition> <|of shapes> | <a surprise|surprise me|your choice>

# Lists. A caption keeps one `separator`, or draws a new one each time.
separator: >-
  24* , | 10* and | 5* + | 4* & | 4* ; | 3* / | 3* . | 3* <\n|\n|, \n> | 3* | 2* plus | 2* - | \| | ... | ! | n | <, then|then|and then> | • | · | -\> | → |
  , and | — | -- | <with|, with|next to|alongside|and another|, next> | * | <and also|, also|, plus> | ~ | // | ++ | <👍|✨|🙂> | \\
terse_separator: 4* | 3* , | 2* + | & | / | ; | and | \n
terse_article: 5* | a
last_separator: >-
  14* and | 10* , and | 2* & | 2* <,|> plus | 3* <,|> <and also|as well as|along with|together with|and then|alongside|accompanied by|with|with|followed by|joined by> |
  3* <,|.|> <and finally|and lastly|finally|lastly ,|and last|and last but not least|oh and|and maybe|and of course|and uhh|and , um ,|not to mention|and one more ,|and to finish> |
  3* <.|,|;|!> <also|then|now|next|and|after that|finally|oh and|> <add|draw|include|put in|throw in|i want|i need|there is|there's|we need|give me|finish with|end with|don't forget|can you add|toss in|make|do> |
  <,|> <and|with> <|maybe> <also|> | <near|beside|next to|by|not far from|close to|in addition to|in the company of> |
  2* <,|> <not forgetting|and to top it off|topped off with|rounded off with|and for good measure|and why not|and lastly|and in addition|and additionally|and one|besides|and throw in>
list_end: >-
  30* | too | as well | together | <,|> <all|both|> <together|in one picture|in the same image|at once|side by side|in any order|anywhere|scattered about|mixed up> |
  <,|.> <one of each|that's all|that's it|nothing else|and that's everything|no more|in that order|all of them|i want them all>
bullet: "- | * | • | \\> | – | + | [ ] | # | · | ->"
mark: "{I} ) | {I} . | ( {I} ) | {I} : | # {I} | {I} - | <item|shape|object|no .|step|slot> {I} <:|-|=|.> | {LETTER} ) | ( {LETTER} ) | {ORDINAL} <|,|:|is|one is>"
list_start: >-
  6* {N} <|different|simple|separate|little old> <shapes|shapes|things|objects|items|figures> <:|:|-|,|.|(|, namely|—|please :|in total :> |
  3* <these|the following|some|a few|my|assorted|several|all of these|a mix of|> <shapes|things|objects|items> <:|-|,> |
  2* <list|shopping list|items|contents|ingredients|inventory|checklist|order|needed|to draw|include|elements|objects|set|lineup|legend|key> <:|-|=> |
  3* a <scene|picture|collection|set|mix|group|composition|collage|combination|canvas|lineup> <with|of|containing|made of|featuring|consisting of|including> |
  both | all of | each of |
  <i want|i need|draw|here are|give me> <these|the following|all> {N} <|shapes|things> <:|-|,> | <shapes|things|objects|items> <wanted|needed|to draw|required|to include> <:|->
pair: >-
  not <just|only> {A} but <also|> {B} <|too|as well> | both {A} and {B} | {A} for <me|{person}> and {B} for <me|{person}> |
  {A} <vs|versus|meets|paired with|and its friend|keeping company with> {B} | <besides|in addition to|apart from|along with|as well as> {A} , <also|add|> {B} |
  first {A} <,|> <then|second|and second|next> {B} | <one is|the first is> {A} <,|and> <the other is|the second is|the other> {B}
# One shape S (SS, N in all) in the colours or sizes EACH.
one_shape: >-
  6* {N} {SS} <,|:|-|.|(|;|> {EACH} | {SS} <:|,|-> {EACH} |
  {N} {SS} <,|> <of which|where|with|including|namely> {EACH}
so_many: >-
  3* {N} {W} | 3* {N} {W} {ONE} | {N} in {W} | {N} of them {W} | {N} <is|are|should be> {W} |
  {N} <of which|of them|of those> <is|are> {W} | {N} being {W} | {N} <coloured|colored|painted> {W}
one_shape_in: >-
  3* <{N}|> {SS} <in|:|coloured|colored|-|(|,> {WS} <|||, one of each|, one each|respectively> | <a|one> {S} <each in|in each of> {WS} | 2* {WS} {SS} <|, one of each>
all_alike: >-
  <,|.|-|;|> <{ALL}|{ALL}|{ALL} of them|{ALL} in|each|each one|make them {ALL}|they are {ALL}|{ALL} should be|everything|make them|{ALL} coloured> {W}

# A is `prep` B, or B is `other_prep` A.
prep_left: >-
  10* to the left of | 6* left of | 4* on the left of | 3* <on|to|at> the left<-| |><hand|> side of | <at|towards|toward|off to|over to|just to> the left of |
  <left from|leftward of|west of|to the west of|further left than|more to the left than|farther left than|before|to left of|on left of> |
  <beside|next to> and <to the|> left of |
  <sitting|lying|standing> left of | <on|to> the <western|port|left-hand> side of | <left-of|leftof|to the immediate left of|to the far left of|preceding|left next to>
prep_right: >-
  10* to the right of | 6* right of | 4* on the right of | 3* <on|to|at> the right<-| |><hand|> side of | <at|towards|toward|off to|over to|just to> the right of |
  <right from|rightward of|east of|to the east of|further right than|more to the right than|farther right than|after|to right of|on right of> |
  <beside|next to> and <to the|> right of |
  <sitting|lying|standing> right of | <on|to> the <eastern|starboard|right-hand> side of | <right-of|rightof|to the immediate right of|to the far right of|following|right next to and right of>
prep_above: >-
  12* above | 7* on top of | 6* over | 2* atop | 2* <higher than|higher up than|further up than> | <north of|to the north of|up above|high above|overtop|over the top of|ontop of|upon|at the top of|up from> |
  2* <stacked|sitting|resting|perched|balanced|standing|balancing> on | <overlooking|topping|looking down on|crowning|right above|right over|right on top of> |
  2* <higher|higher up|further up> <in the picture|on the page|> than | <hanging|hovering|floating|towering|looming|suspended|raised> <over|above> | <capping|surmounting|riding on|above the top of>
prep_below: >-
  10* below | 9* under | 6* beneath | 6* underneath | 2* <lower than|lower down than|further down than> |
  2* <south of|to the south of|down below|at the bottom of|at the foot of|down from|on the bottom of|right below|right under|right underneath|right beneath> |
  <supporting|holding up|topped by|topped with|crowned by|hanging from|carrying> |
  2* <lower|lower down|further down> <in the picture|on the page|> than | <hanging|dangling|tucked|sheltering|suspended> <under|below|beneath> | <capped by|surmounted by|at the base of|underlying>
place_left: >-
  12* on the left | 3* <at|to|towards|over on> the left | 3* <on|at|in> the left<-| ><hand side|side|half|part|edge> | 2* <on|at|to> left | 2* left |
  <leftmost|on the far left|in the west|to the west|further left|on my left|on your left|first from the left|left side> |
  3* <on|in|at|to> the left <|side|half|part|hand side> of the <picture|image|canvas|page|scene> | <leftwards|off to the left|over to the left|left-aligned|on the left flank>
place_right: >-
  12* on the right | 3* <at|to|towards|over on> the right | 3* <on|at|in> the right<-| ><hand side|side|half|part|edge> | 2* <on|at|to> right | 2* right |
  <rightmost|on the far right|in the east|to the east|further right|on my right|on your right|first from the right|right side> |
  3* <on|in|at|to> the right <|side|half|part|hand side> of the <picture|image|canvas|page|scene> | <rightwards|off to the right|over to the right|right-aligned|on the right flank>
place_above: >-
  8* on top | 8* at the top | 4* above | 2* up top | 2* top | 3* <in|on> the <top|upper> <half|part|side|row|area|section> | <on|near|towards> the top |
  3* <up high|higher|higher up|up above|high|up|overhead|at top|uppermost|topmost|upstairs|in the north|high up> |
  3* <at|near|in|towards> the <top|upper part|upper half|top half> of the <picture|image|canvas|page|scene> | <further up|aloft|on the upper level|in the upper portion>
place_below: >-
  9* at the bottom | 4* on the bottom | 5* below | 3* underneath | 2* beneath | 2* bottom | 3* <in|on> the <bottom|lower> <half|part|side|row|area|section> |
  <near|towards> the bottom | 3* <down low|lower|lower down|down below|low|down|under|at bottom|on bottom|lowest|downstairs|in the south|at the base> |
  3* <at|near|in|towards> the <bottom|lower part|lower half|bottom half> of the <picture|image|canvas|page|scene> | <further down|at the foot|on the lower level|in the lower portion>
side_left: 8* left | left-hand | left <side|half|hand side|one|shape|panel> | leftmost | west | l | lhs
side_right: 8* right | right-hand | right <side|half|hand side|one|shape|panel> | rightmost | east | r | rhs
side_above: 8* top | 2* upper | <top|upper> <side|half|part|one|shape|row> | above | up | north | topmost | higher
side_below: 8* bottom | 2* lower | <bottom|lower> <side|half|part|one|shape|row> | below | down | south | underneath | base
its_left: >-
  4* <to|on|at> <its|it's|their> left <||side|hand side> | 3* {prep_left} <it|it|that|this|them|that one|which> | 2* <to|on> the left |
  <a bit|a little|> <further|farther|more to the> left | <just|immediately|directly|off> to <its|the> left
its_right: >-
  4* <to|on|at> <its|it's|their> right <||side|hand side> | 3* {prep_right} <it|it|that|this|them|that one|which> | 2* <to|on> the right |
  <a bit|a little|> <further|farther|more to the> right | <just|immediately|directly|off> to <its|the> right
its_above: >-
  6* <above|above|over|on top of|atop|higher than> <it|it|that|this|them|that one|which> | 3* <on top|above|overhead|up top|higher up|on its head> |
  2* <a bit|a little|> <further up|farther up|higher up|higher>
its_below: >-
  6* <below|under|beneath|underneath|lower than> <it|it|that|this|them|that one|which> | 3* <below|underneath|beneath|lower down|at its feet|down below> |
  2* <a bit|a little|> <further down|farther down|lower down|lower>
sits: >-
  24* | 4* <is|is|are|should be|must be|needs to be|has to be|to be|will be|be> | 2* <that is|which is|that's|that sits|which sits|that lies> | 2* <,|-> |
  5* <sitting|placed|positioned|located|floating|hovering|standing|lying|resting|hanging|set|situated|drawn|sat|parked|tucked|hiding|appearing|flying|put|perched|stacked|shown> |
  4* <sits|goes|lies|stands|floats|hovers|rests|hangs|appears|belongs|go|sit|stand|should go|should sit|comes|lives|stays|waits> |
  2* <ends up|winds up|is placed|is positioned|is drawn|is located|should appear|should be placed|to go|to sit|to appear|can be found|is seen|is sitting|somewhere> | {any}
just: 14* | just | directly | somewhere | immediately | a bit | slightly | straight | well | neatly | a little | way | exactly
comes: >-
  8* | 6* <,|:|-> | 5* <,|> <is|there is|there's|sits|lies|goes|stands|we have|you see|comes|should be|floats|hangs|are|theres|we see|you'll find> |
  4* <,|> <put|place|draw|add|i want|i'd like|i would like|i need|show|give me|make|set|stick|please put|let's have|can you put|have> |
  2* <,|> <rests|appears|hovers|is found|can be seen|you get|there sits|there should be|i'd put|let there be|belongs|waits|{any}>
then: 8* and | 8* , | 4* ; | 3* . | 2* , and | 2* | 2* <,|> with | <,|> <while|whereas|but|then|and then> | / | \n | & | + | \| | -
relation: >-
  30* {A} {sits} {just} {prep} {B} | 8* {A} {sits} {place} {then} {B} {sits} {other_place} | 2* {A} {sits} {place} {then} {B} {sits} {other_its} |
  8* {B} <with|with|that has|having|w/|, with|which has|and|, and|plus> {A} {sits} {just} {its} |
  5* {B} <and|, and|,|.|;|and then|, then|with|. then|and ,> {just} {its} {comes} {A} |
  3* {B} <and then|, then|.|and|. now|. next|first , then> <put|add|draw|place|stick|> {A} {just} {its} |
  3* {B} <,|.|and|, then|;|, and> <put|add|draw|place|with|> {A} {just} {prep} {THE_B} |
  2* {A} ( {side} ) <,|and||;|+> {B} ( {other_side} ) | {A} <:|-|=|,> {side} <,|;|/|.|\n> {B} <:|-|=|,> {other_side} |
  {A} <first|> <,|> {place} <;|,|and> {B} <second|next|last> <,|> {other_place} |
  6* <{A} and {B}|{B} and {A}|{A} , {B}|{B} , {A}> <,|.|;|-|:|and|but|, with|with|where|so that|. make sure|. put|, keep|(> {which} |
  {A} and {B} <,|.|;> <the first|the former|the first one> {sits} <{place}|{prep} the <second|latter|other>> |
  {B} and {A} <,|.|;> <the second|the latter|the second one> {sits} <{place}|{prep} the <first|former|other>> |
  {A} <,|then|and|and then|followed by> {B} <,|> <from|going|in order from|reading|> {side} to {other_side} |
  2* {B} <,|> <with|and> <,|> {its} <,|> {A} | {B} <,|> {prep} which {comes} {A} | {B} <preceded|followed|flanked|joined|neighboured> {place} by {A} |
  2* {A} {place} <,|and|with|;> {B} {other_place} | <{A} and {B}|{B} and {A}> <,|.|;> <with|> {THE_B} {sits} {other_prep} {THE_A}
terse_relation: >-
  6* {A} {prep} {B} | 2* {side} <:|> {A} <,|;|/|> {other_side} <:|> {B} | {A} {place} <,|> {B} {other_place} | {prep} {B} , {A}
which: >-
  4* {THE_A} {sits} {place} | 3* {THE_A} {sits} {prep} {THE_B} | 2* {THE_A} {sits} {place} {then} {THE_B} {sits} {other_place} |
  {THE_A} <is|being|as> the {side} one | {place} <is|goes|put> {THE_A}
relation_sentence: >-
  8* {just} {prep} {B} {comes} {A} | 9* {place} {comes} {A} {then} {other_place} {comes} {B} | 2* {place} {comes} {A} {then} {other_its} {comes} {B} |
  6* <the|||> {side} <:|:|=|-|||is|has|shows|gets|should be|holds|contains> {A} {then} <the|||> {other_side} <:|:|=|-|||is|has|shows|gets|should be|holds|contains> {B} |
  3* <from|going from|reading|going|in order from||> {side} to {other_side} {comes} {A} <,|then|and then|, then|and|followed by|-\>> {B} |
  2* {place} {comes} {A} {then} {B} {sits} {other_place} | 2* {A} {sits} {place} {then} {other_place} {comes} {B} |
  {B} {sits} {other_place} {then} {its} {comes} {A} | 2* {place} {A} <,|;|> {other_place} {B} | {A} {side} <,|;|/|> {B} {other_side} | {side} {A} <,|;|/|> {other_side} {B} |
  <the|> {side} <one|shape|object|figure> is {A} {then} <the|> <{other_side}|{other_side}|other> <one|shape|> is {B} | {A} <takes|occupies|fills|has|gets> the {side} {then} {B} <takes|occupies|fills|> the {other_side} |
  <there is|there's|i see|we have|draw|you have> {B} {then} {just} {its} {comes} {A} | <look|go|move> {place} <of|from> {B} <and|to> <find|draw|put|see> {A} |
  {B} <whose|and its> {side} <neighbour|neighbor> is {A} | {B} <flanked|joined|accompanied|bordered> {place} by {A} | {B} <has|gets|should have|needs> {A} {sits} {its} |
  2* <start|begin|starting> with {B} <.|,|and|, then> <{its} {comes} {A}|<put|add|draw|place> {A} {its}> | <take|get|draw> {A} and <put|place|set|move|stick> it {prep} {B}
corrected: >-
  {A} {sits} not {other_prep} but {prep} {B} | 2* {A} {sits} {prep} {B} <,|(|-> <not {other_prep} it|not the other way <round|around>|in that order>
stacked: >-
  4* <stack|pile|balance|rest|set|put|perch> {A} <on|onto|upon|on top of> {B} | <a column|a stack|a tower|vertically|stacked|vertical> <:|,|of> {A} <,|then|, then|and then> {B}
beside: "2* {A} {sits} <next to|beside|alongside|by|adjacent to|side by side with> {B} | {A} and {B} <,|> <side by side|next to each other|in a row|beside each other> | <in a row|a row|horizontally|side by side|horizontal> <:|,> {A} <,|then|, then|and then> {B} | first {A} <,|> then {B}"
two_shapes: >-
  <two|2> <shapes|things|objects|figures> <|side by side|together|in a line|stacked|in the picture> <:|,|.|-|, with|with> |
  <layout|arrangement|positions|composition> <:|,|->
one_each: >-
  <two|2|a pair of> {SS} <,|:|.> <the|> {WA} <one|> {sits} <{place}|{prep} the {WB} one|{place} {then} <the|> {WB} <one|> {other_place}> <|> |
  <two|2> {SS} <,|:|.> the {side} <one|> <is|> {WA} {then} the {other_side} <one|> <is|> {WB} | a {WA} {S} {sits} {prep} a {WB} one
spread: >-
  <scattered|spread|dotted|placed|arranged|floating|sprinkled|strewn|laid out> <around|about|out|randomly|anywhere|across the canvas|over the page|at random> |
  <in a row|in a line|side by side|together|in a group|in total|altogether|next to each other|in any arrangement|in random places|all the same|lined up|, no more , no less>
of_each: >-
  {N} <of each|each|each of> <:|,|-|> {LIST} | {LIST} <,|-|.> {N} <of each|each|apiece> |
  {N} <of each|each|each of|apiece of> {LIST}
anywhere: >-
  <in the middle|in the centre|in the center|centered|centred|on its own|by itself|alone|all alone|somewhere|anywhere|right in the middle|front and center|in the corner|in a corner|near the edge|wherever> |
  <on|in> <the|a|an empty|a blank|a plain|my|this> <canvas|page|screen|picture|image|background|sheet|card|slide|paper|scene>

# The ground G, and a frame of colour F.
ground: 14* background | 3* backdrop | 2* bg | ground | canvas | field | paper | page | surface | base | back ground | backing | card
on_ground: >-
  14* on a {G} {ground} | 5* on {G} | 3* <against|over|with|in front of|set against|upon|onto|in|w/|set on|on top of|and> <a|a|the|> {G} {ground} | <against|over> {G} |
  5* <,|-|.|;|(|/|||> {G} {ground} | <,|;|> {ground} <|:|=> {G} | <,|and|.> use {G} <for|as> the {ground} | <with|on> a {ground} <of|in|that is> {G} | with {G} <behind it|behind|as the background|in the background|for the background>
ground_sentence: >-
  4* {G} {ground} | use {G} <for|as> the {ground} | 3* <the|> {ground} <is|should be|:|=|must be||in|colour :|color> {G} | 3* <make|keep|paint|set|colour|have> the {ground} <|to> {G} |
  2* <use|give it|put it on|i want|do it on|add|with|start with> a {G} {ground} | 3* <on|against> <a {G} {ground}|{G}>
frame: 14* frame | 4* border | 2* <square|picture|thick> frame | box | outline | enclosure | wall | fence | surround
framed: >-
  10* {A} {sits} <inside|inside|in|within|inside of|surrounded by|enclosed by|enclosed in|framed by|in the middle of|bordered by> a {F} {frame} |
  5* a {F} {frame} <containing|containing|around|holding|surrounding|enclosing|with|that contains|that holds|round> {A} |
  2* {A} <with|and|, with> a {F} {frame} <around it|round it|> | a {F} {frame} <with|and> {A} <inside|in it|inside it|in the middle> |
  {A} <,|> <framed|bordered|boxed|enclosed> in {F} | <inside|within|in> a {F} {frame} {comes} {A} | {A} <in|inside> a {frame} <that is|of|coloured|in> {F}
