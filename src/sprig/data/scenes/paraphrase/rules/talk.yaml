# Model-labelled talk around a request X. None of it asks for anything. {any} is any word at all.
request: >-
  14* {please} {draw} {for_me} {picture_of} {X} | 9* {can_you} {draw} {for_me} {picture_of} {X} | 9* {i_want} {picture_of} {X} |
  3* {i_want} <you to|u to|someone to|it to> {draw} {for_me} {X} | 2* {i_want} to <see|have|get|look at|print|draw|make|use|show> {X} |
  4* {someone} {wants} {picture_of} {X} | 4* {how_about} {X} | 5* {picture_of} {X} {would_be} | 5* {it_shows} {X} | 3* {picture} of {X} |
  4* {label} <:|:|-|=|,|—> {X} | 7* {around} | 3* {clause} <so|, so|and|but|, which means|and now|because> <{draw}|{i_want}|it's|here is> {X} |
  2* <the|my|our|today's|his|her|this|their|{person_s}> <{topic}|{topic}|{noun}|{any}> <{topic}|> <is|was|will be|should be|has|needs|shows|calls for|uses|requires|gets|features|says|must have> {X} |
  2* {subject} {verbed} <|{preposition}> {X} | {any} {X} | {any} <me|us|up|out> {X} | {subject} {modal} {any} {X}
draw: >-
  20* draw | 10* make | 6* show | 4* create | 4* generate | 4* give | 4* paint | 3* do | 3* render | 3* sketch | 2* produce | 2* put | 2* add | 2* place |
  12* <depict|illustrate|display|design|doodle|plot|print|output|include|use|try|get|send|bring|find|fetch|build|craft|compose|picture|imagine|visualize|provide|supply|prepare|arrange|position|have|drop|stick|pop|throw|trace|scribble|present|conjure|summon|spawn|insert|feature|gimme|draw up|whip up|cook up|knock up|come up with|put together|throw together|rustle up|sketch out|mock up|pull up|bring up|dream up|set up|lay out|line up|put down|put in|pop in|start with|go with|go for|hit me with|hook me up with|help me with|help me draw|try drawing|have a go at|manage|spare|stamp|colour in|serve up|knock out|churn out>
for_me: 14* | 6* me | us | for me | <him|her|them|{person}>
please: >-
  16* | 5* please | 8* <pls|plz|just|now|kindly|go ahead and|quickly|simply|ok|so|then|first|next|let's|lets|try to|try and|time to|be a dear and|do me a favour and|don't forget to|remember to|feel free to|why don't you|why not|you should|you must|you can|i dare you to|your task is to|the job is to|all you have to do is|i'm asking you to|help me|if you can ,|when you get a chance ,|for {event} ,|for {person} ,|pretend you are {a_noun} and|act as {a_noun} and|stop and|hurry up and|be so kind as to|make sure you|see if you can>
can_you: >-
  2* <it is possible you|is possible to|please to|you can|please you|i want that you|can this thing|can it|does it|is it able to|can this model|would you please be able to|might you|let me|let us|i am asking that you|i request that you|kindly|i will be happy if you|we ask you to> |
  8* <can|could|would|will> <you|you|u|ya> <|||please|just|maybe|possibly|kindly|quickly|pls|perhaps|also|try to> | <can|could|may|shall|should> <i|we> |
  4* <do you think you could|any chance you could|i was wondering if you could|i wonder if you can|are you able to|would you be able to|is it possible to|would it be possible to|do you know how to|would you be so kind as to|i'd appreciate it if you could|it would be great if you could|i bet you can't|bet you cant|can't you|couldn't you|won't you|wouldn't it be nice to|how do i|how do you|how would you|is there a way to|i'd be grateful if you would|would you care to|i hope you can|if you don't mind ,|would it be too much trouble to|i don't suppose you could|not sure if you can|i don't know how to|i can't|i never learned to|can someone|can anyone|who can|would you mind|mind if we|do you mind>
i_want: >-
  2* <let me have a look at|let me look at|i would like to request|i hereby request|i wish to see|i am wanting|me want|i needs|i am needing|i'm curious to see|i'd like a look at|give us a look at|i'm trying to picture|i keep seeing|picture this :|imagine this :|try this :|i could really use|my heart is set on|i'm told you can do|i have in mind> |
  8* <i|i|we> <|||just|really|only|also|still|kinda|urgently|do|now|actually|desperately> <want|need|want|need|would like|would love|require|fancy|wish for|could use|could do with|wanna see|wanna|crave|request|prefer|choose|pick|ordered|asked for> |
  4* <i'd|id|we'd|i would> <|really|quite|very much|just> <like|love|appreciate|prefer|be happy with|be grateful for|settle for|enjoy|kill for> |
  3* <i'm|im|i am|we're|we are|i was|i've been> <looking for|after|hoping for|thinking of|thinking|thinking about|in need of|in the mood for|picturing|imagining|dreaming of|asking for|searching for|missing|craving|dying for|keen on|trying to get|going for|wishing for> |
  3* <can|could|may> <i|we> <|please|just|maybe> <have|get|see|request|order|ask for> | 3* <want|need|looking for|gimme|lemme get|lemme see|let me see|let me have|let's have|let's see|let's do|let there be|i'll have|i'll take|requesting|seeking|wanted :> |
  2* <all|what|the only thing|the thing> <i|we> <want|need|would like|really need|am after|have in mind|ask for> is | <i|we> <still|> <don't have|haven't got|lack|never got|can't find|am short of|have never seen|can't do without|can't wait to see|wouldn't mind|wouldn't say no to>
wants: >-
  5* <wants|needs|would like|would love|asked for|is asking for|keeps asking for|requested|has requested|loves|likes|demands|insists on|is begging for|ordered|picked|chose|suggested|dreams of|is obsessed with|expects|deserves|drew|described|mentioned> |
  2* <said|says|thinks|told me> <i|we|you> <can have|should draw|need|must bring|could get|have to make|should use> | <wants|asked|told|needs> <me|us|you> to <draw|bring|make|find|show> |
  <wants to|would like to|should|needs to|has to|must|will|can> <see|have|get|find|colour|copy|count|trace|name|spot> | <has never seen|won't sleep without|doesn't have|won't stop talking about>
how_about: >-
  how about | what about | how bout | maybe | perhaps | just | only | simply | now | next | next up | and now | time for | now for | here's to | here is | behold | voila |
  let's go with | let's try | let's start with | something like | what if you drew | why not | it's | its | this is | that would be | make it | make that | i mean | i said |
  i think | i guess | i vote for | one more : | last one : | this time | today it's | nothing but | nothing except | nothing more than | nothing fancy , just | no frills , just |
  do you have | have you got | got | any chance of | is there | where is | where's my | something simple , like | for example | e.g. | say | first up | back to | on to
picture: >-
  6* <a|a|the|one|> <||||{nice}|quick|simple> <picture|picture|image|image|drawing|pic|sketch|illustration|painting|photo|graphic|icon|rendering|render|diagram|doodle|scene|depiction|example|version|png|thumbnail|visual|artwork|view|portrait|figure|clip art|snapshot> |
  a <{topic}|{topic}|card|poster|logo|sticker>
picture_of: 12* | 4* {picture} of | 2* {picture} <with|showing|containing|featuring|that shows|that has|depicting|which contains|consisting of|where there is|with just|with only|with nothing but|that includes>
it_shows: >-
  4* <the|this|my|our|your> <picture|image|drawing|scene|canvas|card|page|result|output|slide|screen|design|{topic}> <should|must|needs to|will|has to|can|ought to|is to> <show|have|contain|include|feature|be|depict|display|hold> <||only|just> |
  3* <the|this|my> <picture|drawing|scene|canvas|card|photo|painting|{topic}> <shows|has|contains|includes|features|is|depicts|displays|holds|consists of|is of|is just> |
  3* <there is|there's|there are|there should be|there must be|theres|here is|here are|here we have|we have|i see|i can see|you see|we see|it shows|it has|it contains|it should be|it is|i have|i spy> |
  <in|on> <the|this|my> <image|drawing|scene|canvas|page|middle|centre|{topic}> <,|> <there is|is|we see|put|i want|sits|there are>
would_be: >-
  4* <would be|will be|is|sounds|'d be|might be|should be|are> <|just|really|so> <great|nice|lovely|perfect|fine|good|ideal|awesome|amazing|enough|cool|wonderful|appreciated|brilliant|plenty|handy|best|fun> |
  3* <is|are> <what i want|what i need|all i need|all i want|what i'm after|needed|required|wanted|my request|the goal|the idea|what we're looking for|my favourite|my pick|the answer|missing|next|what {person} wants> |
  2* <will do|would do|would work|works|should do it|would help|would make my day|would do the trick|would hit the spot|does the job|would go down well|would look good|can't be that hard|wouldn't hurt|never hurt anyone> |
  <,|.|-> <draw it|draw that|can you do that|make it happen|that's what i want|is that possible|could you|show me|go|do it|if you please|that's the one|that's all> | time | needed | wanted | only
around: >-
  what <would|does|do|might> {X} look like | <show me|tell me|i wonder|i forgot|teach {person}|let's see> what {X} <looks like|is|would look like> | is {X} <possible|too much to ask|doable|something you can do|an option|ok> |
  it's {X} <that|> <i|we> <need|want|am after> | <would|do> you mind <drawing|making|doing|showing me|putting|sketching|painting> {X} | <have|get> {X} <drawn|made|ready|appear|painted|show up> |
  <if you could|if only you could|if you can> {draw} {X} <,|> <that would be great|i'd be thrilled|i'll be happy|i owe you one|{clause}> | <i'd|i would> <love|like> it if <you drew|there was|there were|you made|i had> {X} |
  <i|we|{person}> <drew|saw|made|had|found|painted|lost|dreamt of|dreamed about> {X} <{when}|{where}|> <,|.|and|> <can you do it too|please copy it|draw it again|recreate it|can you draw it|show me|do the same> |
  <imagine|picture|think of|suppose there is|consider|visualise> {X} <.|,|and> <now|then|> <draw|make|show|render> <it|that|them|this> | <could|can|should|may> {X} <be drawn|appear|be made|be done|be added|be arranged> |
  <thanks|thank you|cheers> <in advance|> for <drawing|making|> {X} | <don't|do not|dont> <forget|leave out|skip|miss> {X} | <nothing|no one|nobody> <beats|says it like|is better than|cheers me up like> {X} |
  <fill|decorate|start|finish|illustrate> <the|my|this> {topic} with {X} | " {X} " | ' {X} ' | ( {X} ) | [ {X} ] | * {X} * | \{ {X} \} | ** {X} ** | /imagine {X} | {X} . <png|jpg|svg> | # {X} | ` {X} ` | \< {X} \> | draw ( {X} ) | prompt = " {X} " |
  <it would|it'd|that would> <be nice|be great|help|make my day|mean a lot> to <see|have|get> {X} | <my|the> <wish|request|order|idea|goal|plan|task|assignment|brief> is <for|to draw|to get|> {X} |
  <would|will> it <kill|hurt|trouble|bother> you to {draw} {X} | <nothing|few things> would <please me|delight me|make me happier|suit me> <more|better> than {X} |
  <{thing_of_mine}|{event}> <is missing|could use|lacks|is crying out for|wouldn't be complete without|isn't complete without> {X} | {picture} <in which|where> {X} <is the only thing|appears|takes centre stage|is all you see|can be seen> |
  {X} <would|will|should|might> <{any}|brighten|complete|improve|save|suit> {thing_of_mine} | <show me|let's see> <what you can do with|your take on|your best attempt at|your version of> {X} | i <{any}|envision|envisage|visualise|feel like seeing|have a hankering for> {X}
label: >-
  4* <prompt|request|subject|task|image|picture|draw|wanted|todo|to do|idea|order|brief|description|caption|input|output|goal|note|test|example|answer|next|shape|object|scene|title|spec|query|re|fyi|item|asset|content|alt text> |
  2* <{topic}|{any}|{noun}> <{topic}|card|idea|request|of the day|time|> | 2* <fig .|figure|question|exercise|slide|page|card|step|level|task|test|round|q|#|no .|lesson|day|week|panel|ticket|v> <{digit}|{digit}|a|b|{number}> |
  for <{event}|{person}> | {adjective} <one|request|task|question>

before: >-
  8* {greeting} {pause} | 10* {sentence} {stop} | 3* {greeting} {pause} {sentence} {stop} | 2* {sentence} {stop} {sentence} {stop} | 4* {interjection} {pause} |
  3* <for|before|after|during|because of|as part of|ahead of> {event} <,|> | 2* {sentence} <, so|so|and|, and|but|, therefore|-|:> | 2* <since|because|as|if|while|now that|although|when> {clause} <,|> |
  2* {gibberish} {pause} | {when} <,|> | {where} <,|> | {emoji}
after: >-
  9* <,|||.> {thanks} | 9* {stop} {sentence} | 10* {purpose} | 3* {purpose} {pause} {thanks} | 2* {stop} {sentence} {stop} {thanks} | 3* <,|> <because|since|as|so|cause|cos|if|before|so that|but|and|when|while|unless> {clause} |
  4* <,|.||-> {nothing_else} | 2* <,|> {when} | 2* {pause} {gibberish} | 2* {emoji} | 2* {pause} {interjection} | {stop} <love|from|regards|thanks|cheers|best|yours|signed|-> <,|> {name} | 2* <,|(|-|.|> {style}
end: 30* | 14* . | 5* ! | 4* ? | <!!|!!!|...|??|?!|..|~|;|,> | {emoji}
stop: 10* . | 4* , | 3* ! | 2* | ? | - | ... | ; | \n | !! | —
pause: "8* , | 5* | 3* ! | 2* . | - | ... | :"
emoji: ":) | :D | :-) | ;) | \\<3 | xx | xoxo | ^^ | :P | 🙂 | 😊 | 🙏 | 👍 | ✨ | 🎨 | 😀 | 🎉 | 😅"
greeting: >-
  6* <hi|hello|hey|hiya|yo|howdy|heya|greetings|hey there|hi there|hello there|sup|ahoy|hola|oi|psst|dear|hello again> <|||||computer|bot|friend|sprig|ai|robot|buddy|mate|team|all|everyone|sir|model|machine|{name}|assistant|artist|folks> |
  2* good <morning|afternoon|evening|day> | excuse me | sorry | sorry to <bother|trouble> you | pardon me | to whom it may concern | quick <question|one|favour|request> | one more thing | help
interjection: >-
  ok | okay | alright | all right | right | right then | so | well | um | umm | uh | er | hmm | oh | ah | lol | haha | omg | wow | yay | ugh | oops | yes | yeah | yep | no | nope | no wait | nah | sure | cool | great | nice |
  perfect | anyway | actually | honestly | basically | btw | tbh | idk | like | you know | i guess | wait | hang on | look | listen | never mind | on second thought | just kidding | seriously | bro | dude | man | pls | again |
  finally | first of all | by the way | for starters | to begin with | on top of that | above all | that's right | not bad | no worries | no joke | why not | ok cool | sooo | meh | please | urgent | ready | go | fine | hm ok
thanks: >-
  10* please | 5* thanks | 4* thank you | 3* pls | 2* plz | 2* thx | 10* <ty|tysm|cheers|ta|thanks a lot|thanks so much|thank you very much|many thanks|thanks in advance|much appreciated|please and thank you|pretty please|if you can|if possible|if you don't mind|if that's ok|if it's not too much trouble|when you can|when you have a moment|no rush|no hurry|no pressure|asap|right now|right away|real quick|quickly|for me|ok|okay|will you|would you|can you|yeah|you're the best|thanks a million|thanks a bunch|a thousand thanks|bye|good luck|go|that's all|over and out|at your earliest convenience|if you would be so kind|at your leisure|when you get the chance|if you have time|if you would|if you'd be so good|much obliged|i beg you|for a change|por favor|merci|danke|kthx|mate|buddy|my friend|this time|instead|again|for once|for now|to start|got it|all right|right>
nothing_else: >-
  4* <and|with|but|> <nothing else|nothing more|no more|no other shapes|no extras|no text|no frills|nothing fancy|no frame|no border|no clutter|no labels|no shadows|no words|nothing around it|no decoration|nothing complicated> |
  <no more , no less|only|only that|just that|that's it|that is all|alone|keep it simple|don't overthink it|don't add anything else|do not add more|without anything else|without any extras|not much else|nothing special>  |
  <it|the rest|size|position|the background|where it goes|the order|placement> <doesn't matter|is up to you|is not important|does not matter> | <any|whatever> <size|position|place|background> <|is fine|you like|will do> | i don't <care|mind> <where|how>
style: >-
  minimal | minimalist | flat <design|style|> | simple | clean | <high|good|best> quality | <pixel|clip|vector|digital> art | 2d | <nice|plain> and simple | . <png|jpg|svg|gif> | <64|32|128> x <64|32|128> | <64|16> <px|pixels> | png | hd | 4k | crisp | icon style | centered | sharp edges | easy to see | kid friendly
purpose: >-
  8* for {person} | 8* for {event} | 3* for {person_s} <{topic}|{noun}|{any}> | 4* for <my|the|our|a|this> <{adjective}|{any}|||> <{noun}|{any}|{topic}> | 2* as <a|my|our|the> {topic} |
  4* to <put|stick|hang|use|print|paste|go|pin|draw|display|sew|glue> <on|in|over|under|above|next to|inside> <my|the|our|{person_s}> <{noun}|{topic}|{topic}|wall|door|fridge> |
  3* to {verb} <{person}|{thing_of_mine}|> | 2* <so|so that> <i|we|{person}|they> can {verb} <it|them|{thing_of_mine}|> | 2* for {person} to <{verb}|count|colour in|cut out|look at|trace|copy|name> <||with {noun}s|{when}> |
  <like|just like|same as> <the one|last time|before|yesterday|the one {where}|in {event}> | <that|which> <i|we|{person}> can {verb} | <on|in> <my|our|the|{person_s}> {topic} | <by|before|until> <{day}|{event}>
sentence: 10* {clause} | 7* {remark} | 2* {clause} <and|but|so|because|, and|when> {clause} | 2* {question} | {gibberish}
clause: >-
  6* {subject} <|||just|really|finally|never|always|already|still|also> {verbed} {object} <||{when}|{where}> | 4* {subject} {modal} {verb} <{object}|{object}|it|> <||{when}|{where}> |
  4* <i'm|i am|im|we're|we are|{person} is|they are|she's|he's|i was|i've been> <|||just|currently|still|not|busy> {verbing} <{object}|{object}|for {event}|{where}|about <shapes|colours|{noun}s>|> <||{when}> |
  4* <i'm|i am|it's|it is|this is|{someone} is|that was|we are|you are|things are|{thing_of_mine} is|today is|it was|{event} is> <|||so|very|not|a bit|really|too|not very|kind of> <{adjective}|{adjective}|{any}|{where}> |
  2* <i'm|i am|i work as|{person} is|you are|you're|as> <a|a|the|our> <|{adjective}> <{role}|{role}|{any}> <||{where}> | 2* <it's|it is|this is|its> <for|about|part of|going in|meant for> <{event}|{person}|{thing_of_mine}> |
  2* <i am|i'm|{person} is|{person} turns|she is|he just turned> {number} <||years old|today|next week|and a half> | <my name is|i'm|this is|call me|it's me> {name} |
  2* <i|we|{person}> <have|has|only have|have got|teach|spent|had|need|waited|got> {number} <minutes|hours|days|weeks|kids|children|students|pupils|classes|years|meetings|slides|pages|tries|guests|seconds|dollars> <||left|to go|{when}> |
  2* <i|we|{person}|they> <don't|do not|didn't|can't|cannot|never|won't|doesn't|couldn't> <{verb}|draw|know|have|like|understand|remember> <{object}|very well|at all|much|why|how|time|it|anything> |
  2* {event} <is|starts|ends|was|is due|begins|opens> <{when}|at {digit}|in {number} <days|minutes|weeks>|on {day}|over> | <{thing_of_mine}|{someone}> <broke|died|crashed|is gone|works again|is missing|ran out|is late|fell over|won|left|is down|is right> |
  <we're|we are|the class is|{person} is|i'm> <learning|studying|doing|practising|revising|teaching> <about|> <shapes|colours|colors|counting|geometry|numbers|prepositions|patterns|sizes|positions|left and right|opposites> <|{when}>
remark: >-
  hope you're well | <you're|you are|you'd be> a <star|gem|legend|lifesaver|genius> | i'm <feeling blue|feeling green|seeing red|in the pink|back to square one|going in circles> | out of the blue | fingers crossed | give me a ring later | how are you | i hope this is not too hard | this should be easy | here's an easy one | here is a challenge | let's try something <new|else|different|simple> | that was <great|wrong|not right|close|perfect|not what i meant> |
  i <can't|cannot> draw <|to save my life|at all> | i'm <no|not an|not much of an> artist | don't ask <why|> | long story | it's a surprise | it's <urgent|important|a gift|a secret|a test|a joke> | no need to <rush|be perfect|explain|hurry> |
  take your time | do your best | you can do it | i believe in you | don't <let me down|mess it up|worry|laugh|judge me|be shy|make it complicated|take too long> | it doesn't <have|need> to be <perfect|fancy|exact> | nothing <too hard|fancy|special|major|crazy> |
  i changed my mind | forget <that|the last one|what i said> | scratch that | start <over|again> | one more <time|go|try|for you> | last one <|for today|i promise> | just <testing|curious|checking|for fun|wondering|one thing> | testing <1 2 3|one two|testing> |
  i have <a|one|a small|a big|a little|a tiny|a huge|a quick> <request|favour to ask|question|problem|job for you|idea|task> | <big|huge|many> <thanks|fan|day today|news> | i need <your|some|a little|a bit of> help | help me out | do me a <solid|favor|big favour> |
  i'll <print it|frame it|take it from there|do the rest|pay you back|explain later|wait> | that's <all|it|everything|the whole request|the plan> | you know what i mean | you get the idea | make it <good|nice|quick|snappy|pretty|count|look nice|pop> | get it right |
  have a <nice|good|great> <day|one|weekend> | see you <later|soon> | sorry for <the typos|my english|asking again|the trouble> | english is not my first language | i'm <new here|bored|in a hurry|running late|stuck|out of ideas|over the moon|under pressure> |
  there's no <time|rush|deadline|catch|hurry|budget> | no one else <can|will> help | i have no idea <why|how|what i'm doing> | not <sure why|a big deal|kidding|gonna lie|for me|that it matters> | it would mean <a lot|the world> | we're almost done | back to basics |
  <i|we|{person}> <love|like|loves|adore> <shapes|geometry|colours|your work|this app|art|drawing|maths> | keep up the good work | well done | good job | first time <here|using this> | let me know <when it's done|if you can't|how it goes> | can't wait | fingers crossed
question: >-
  <can|could|will|would> you <help|help me|help us out|do that|manage that|handle it|do it|try|{verb} it> | is that <ok|possible|too hard|doable|alright|clear|a problem> | <do|did|can> you <know|see|remember|like|{verb}> {object} |
  <guess|you know> what | <what|how> do you think | are you <there|ready|up for it|busy|any good|able to> | <does|would> that <make sense|work> | how hard can it be | <what|where|who|why|when> <is|was> {object} | ready | isn't that <nice|easy|{adjective}>
gibberish: "{any} | 2* {any} {any} | 2* {any} {little} {any} | {little} {any} {little} {any} {any} | {subject} {any} {little} {any} | {any} {any} {little} {little} {any}"
little: the | of | to | in | is | it | for | that | my | was | on | at | we | so | be | by | this | from | or | as | but | all | very | up | out | about | if | they | has
subject: 8* i | 4* we | 6* {someone} | you | they | she | he | everyone | nobody | somebody
someone: 8* {person} | {name} | <my|the|our> <{any}|{animal}>
person: >-
  14* <my|my|my|our|the> <||||||little|best|old|new|younger|older|big|baby|dear|favourite|{digit} year old|{number}-year-old> {role} | 2* {name} |
  2* <the|my|our> <|||two|three|four|five|{digit}> <kids|children|students|pupils|twins|parents|friends|guests|players|customers|toddlers|colleagues|readers|users|girls|boys|grandkids|little ones> |
  <mum|mom|mummy|dad|daddy|grandma|grandpa|granny|nana|miss|teacher> | a <friend|client|colleague|customer|child|kid|student> <|of mine> | <my|our> {animal}
person_s: "{person}'s | {name}'s | my {role}s"
role: >-
  son | daughter | kid | child | niece | nephew | sister | brother | mother | father | mom | mum | dad | wife | husband | partner | friend | boss | teacher | client | colleague | neighbour | neighbor | cousin | aunt | uncle | grandson |
  granddaughter | grandmother | toddler | baby | student | class | team | manager | designer | developer | artist | editor | coach | doctor | therapist | roommate | girlfriend | boyfriend | professor | tutor | customer | family | group | club |
  band | company | engineer | researcher | nurse | librarian | writer | programmer | tester | beginner | parent | preschooler | landlord | supervisor | intern | assistant | professional | scientist | volunteer
name: >-
  sam | alex | mia | leo | emma | noah | olivia | liam | ava | tom | anna | ben | lucy | max | zoe | jack | sara | omar | priya | chen | maria | jose | kim | dan | kate | joe | nina | raj | eva | paul | <mr|mrs|ms|dr> <.|> {any}
topic: >-
  logo | poster | card | slide | worksheet | flashcard | icon | avatar | sticker | banner | badge | flag | wallpaper | website | app | game | project | presentation | report | homework | lesson | quiz | puzzle | book | cover | label | sign | invitation |
  t-shirt | mug | tattoo | button | thumbnail | profile | blog | newsletter | flyer | brochure | menu | chart | diagram | legend | map | mockup | prototype | placeholder | test | dataset | experiment | demo | notebook | journal | scrapbook | collage | quilt |
  pattern | template | stencil | symbol | emblem | mascot | brand | theme | design | board | handout | exam | exercise | answer | question | assignment | story | level | screen | page | document | deck | video | channel | album | gift | present | reward | marker | token | sprite | favicon | header | layout | sketchbook
event: >-
  8* <my|our|the|a|this|tomorrow's|today's|next week's|{person_s}> <||||school|art|maths|math|science|work|big|little|new|geometry|kindergarten|board|design|{any}> <{topic}|{topic}|party|birthday|wedding|meeting|class|lesson|workshop|talk|show|fair|exhibition|club|trip|launch|interview|deadline|contest|festival|session|study|activity|display> |
  2* <school|work|class|homework|fun|christmas|halloween|easter|tomorrow|later|practice|science|art class|reference|testing|research|therapy|kindergarten|preschool|luck|a change|old times' sake|starters|today|tonight|{day}> | <year|grade|chapter|page|unit|week|question|level|room> {digit}
day: monday | tuesday | wednesday | thursday | friday | saturday | sunday | noon | tonight | tomorrow | the weekend
when: >-
  today | tomorrow | yesterday | tonight | now | right now | this <week|morning|afternoon|evening|year|time|term> | last <night|week|year|time> | next <week|month|time> | on {day} | by {day} | at {digit} <|pm|am|o'clock> | in {number} <minutes|days|seconds> |
  all day | again | soon | later | earlier | over the weekend | after <lunch|school|work|dinner> | before <bed|class|lunch> | every day | once | for <ages|hours|years> | at last | rn | atm | for the <first|second|third|last> time
where: >-
  at <school|work|home|the office|the park|the library|nursery|the museum|the shop> | <on|in|at|under|near|behind|outside|above|over> <the|my|our|{person_s}> <{noun}|{noun}|{any}|bus|train|wall|fridge|desk|classroom|kitchen|office> | online | upstairs | here | on tv | in <class|bed|town|a dream|a book|a meeting> | on <holiday|vacation|my way|a call>
thing_of_mine: <my|the|our|his|her|this|that|their|your> <||||{adjective}> <{noun}|{topic}|{any}|printer|laptop|phone|computer|pen|crayons>
object: 5* {thing_of_mine} | 3* a <||{adjective}> <{topic}|{topic}|{topic}|party|meeting|break|problem|deadline|headache|bet|course|business> | 2* {person} | <some|> <{topic}s|stuff|things|ideas|help|work|art> | it | this | that | something | {event}
a_noun: a <{role}|{role}|{adjective} {role}|painter|robot>
number: 3* {digit} | 3* <two|three|four|five|six|seven|eight|nine|ten|twelve|twenty|one> | {number_many}
digit: 1 | 2 | 3 | 4 | 5 | 6 | 7 | 8 | 9 | 10
modal: will | can | should | must | might | want to | need to | have to | would like to | am going to | can't | won't | don't want to | tried to | forgot to | promised to | used to | hope to | plan to | had to | didn't | gotta | wanna
preposition: for | with | about | on | to | at | of | from
verb: >-
  use | print | show | finish | make | build | teach | explain | test | check | decorate | fix | send | share | post | copy | cut out | colour | count | learn | practise | start | open | sell | buy | bring | keep | frame | hang | wear | see | find | help |
  cheer up | surprise | impress | calm | remember | replace | update | complete | label | mark | compare | sort | match | study | read | write | play | win | celebrate | illustrate | present | submit | upload | design | laminate | trace | understand | try | {any}
verbed: >-
  made | lost | found | bought | saw | finished | started | broke | forgot | needed | wanted | loved | liked | asked for | promised | got | have | had | love | like | need | run | teach | own | use | used | tried | opened | printed | showed | mentioned | picked |
  chose | ordered | left | missed | built | wrote | designed | planned | checked | visited | watched | joined | dropped | spilled coffee on | talked about | thought of | agreed on | settled on | decided on | went with | voted for | came up with | {any}
verbing: >-
  making | building | designing | working on | preparing | writing | teaching | testing | planning | decorating | learning | putting together | finishing | creating | doing | running | organising | updating | fixing | trying | studying | helping | starting |
  printing | sewing | painting | editing | coding | waiting | sitting | thinking | looking at | playing | setting up | debugging | reading | hosting | knitting | baking | {any}
adjective: >-
  new | old | tired | happy | sad | busy | late | easy | hard | silly | weird | strange | important | urgent | special | boring | exciting | excited | sick | sorry | ready | curious | lazy | serious | funny | quick | slow | good | bad | great | terrible | wrong | right | fine |
  broken | empty | full | cold | hot | rainy | quiet | loud | lucky | nervous | proud | stuck | desperate | hopeless | useless | clever | kind | young | final | first | last | next | whole | main | favourite | weekly | local | personal | tricky | odd | lovely | blank | bare | dull
