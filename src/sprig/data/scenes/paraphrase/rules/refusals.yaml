# Model-labelled requests for what no scene holds.
thing: 8* {noun} | 4* {animal} | 4* {other_shape} | 6* {any} | {role} | {any} {noun} | <{noun}|{animal}> {noun} | {character}
other_shape: >-
  4* heart | 4* hexagon | 4* pentagon | 3* octagon | 3* oval | 3* ellipse | 3* arrow | 3* spiral | 3* crescent | 2* line | 2* trapezoid | 2* trapezium | 2* parallelogram | 2* semicircle | 3* cube | 2* cylinder | 2* cone | heptagon | nonagon | decagon |
  dodecagon | hex | prism | cuboid | tetrahedron | helix | zigzag | squiggle | wave | curve | arc | arch | chevron | teardrop | half<-| ><circle|moon> | quarter circle | <check|tick|question|exclamation> mark | tick | checkmark | swirl | <straight|wavy|wiggly|curved|dashed|diagonal> line |
  <six|seven|eight|five|6|8|5|ten><-| >sided <shape|polygon|figure> | <shape|polygon>~ with <five|six|seven|eight|6|8> sides | <minus|equals|dollar|percent|peace|stop|infinity|division|at> <sign|symbol> | hashtag | ampersand | smiley <face|> | love heart | lightning bolt |
  speech bubble | <heart|egg|moon|pear|l|t|u|s|leaf|cloud|arrow|bell|{noun}><-| ><shape|shaped thing> | <letter|capital> <a|b|c|e|k|m|q|r|s|w|z> | <number|digit|numeral> {digit}~~ | <word|text|name> <"|> {any}~~ | spade | club | <polygon with many sides|pentagonal shape|hexagonal shape|octagonal shape|oval shape|elliptical shape|rhombicuboctahedron|dodecahedron|icosahedron|octahedron|hemisphere|sector|parabola|sine wave|kidney shape|droplet|hourglass> | clover | fractal | grid | maze | <bar|pie> chart | graph |
  <qr|bar> code | <number|digit|numeral> <{digit}|{number}>~~ | <egg|moon|sun|sun shape|shield|infinity symbol|musical note|yin yang|venn diagram>
animal: >-
  cat | dog | puppy | kitten | horse | pony | cow | pig | sheep | goat | chicken | duck | goose | bird | owl | eagle | parrot | penguin | flamingo | swan | fish | goldfish | shark | whale | dolphin | octopus | crab | jellyfish | starfish | seahorse | turtle | frog | snake | lizard |
  crocodile | dinosaur | dragon | unicorn | lion | tiger | bear | panda | koala | kangaroo | elephant | giraffe | zebra | hippo | rhino | monkey | gorilla | fox | wolf | deer | rabbit | bunny | mouse | rat | hamster | squirrel | hedgehog | bat | bee | butterfly | ladybug | ladybird | spider | ant |
  snail | worm | caterpillar | camel | llama | sloth | otter | seal | peacock | leopard | cheetah | raccoon | dragonfly | lobster | poodle | dalmatian | corgi | axolotl | capybara | t-rex | animal | pet | insect
character: >-
  man | woman | person | boy | girl | face | people~~ | king | queen | prince | princess | knight | wizard | witch | fairy | mermaid | pirate | ninja | cowboy | astronaut | alien | robot | monster | ghost | zombie | vampire | angel | clown | superhero | snowman | stick <figure|man> | soldier |
  farmer | chef | dancer | warrior | elf | goblin | skeleton | batman | superman | spiderman | pikachu | mario | santa | godzilla | elsa | mickey mouse | pokemon | mona lisa | eiffel tower | statue of liberty | selfie | self portrait
noun: >-
  house | tree | flower | car | truck | bus | train | plane | airplane | helicopter | rocket | spaceship | boat | ship | submarine | bicycle | bike | motorcycle | tractor | scooter | castle | tower | bridge | church | barn | tent | lighthouse | windmill | skyscraper | building | city | village | street | road |
  garden | forest | jungle | desert | beach | ocean | sea | lake | river | waterfall | mountain | hill | volcano | island | cave | farm | park | landscape | sunset | sunrise | sun | moon | planet | earth | galaxy | comet | cloud | rainbow | storm | snowflake | raindrop | fire | flame | leaf | rose | tulip | daisy |
  sunflower | cactus | mushroom | plant | bush | palm tree | apple | banana | pear | strawberry | cherry | lemon | watermelon | pineapple | pumpkin | carrot | tomato | potato | broccoli | pizza | burger | sandwich | hot dog | taco | cake | cupcake | cookie | pie | ice cream | lollipop | candy | egg | cheese | bread | sushi |
  coffee | cup | teapot | bottle | glass | bowl | plate | spoon | fork | knife | table | chair | sofa | bed | lamp | door | window | clock | watch | mirror | vase | candle | key | lock | ladder | hammer | wrench | scissors~~ | pencil | pen | brush | book | envelope | phone | laptop | computer | keyboard | camera | television |
  guitar | piano | drum | violin | trumpet | bell | hat | cap | crown | shoe | boot | sock | shirt | dress | coat | scarf | glove | tie | bow | ribbon | necklace | bracelet | bag | backpack | umbrella | balloon | kite | teddy bear | doll | toy | football | basketball | skateboard | trophy | medal | coin | sword | shield |
  anchor | wheel | gear | magnet | battery | light bulb | skull | bone | eye | hand | foot | nose | mouth | tooth | brain | feather | shell | rock | stone | crystal | fence | swing | basket | bucket | pillow | blanket | towel | rug | flag | map | globe | compass | telescope | traffic light | fire engine | ambulance | taxi | van |
  kitchen | bedroom | room | school | hospital | shop | playground | stadium | factory | fountain | statue | wing | tail | paw | horn | nest | web | rope | chain | dice | domino | chess piece | wand | potion | treasure chest | christmas tree | firework | tornado | iceberg | meadow | skyline | spoonful | engine | wallet | helmet
doing: >-
  holding | eating | riding | wearing | chasing | playing with | sitting on | standing on | jumping over | looking at | carrying | flying over | sleeping on | next to | in | on | under | with | and | near | behind | made of | inside | in front of | drinking | reading | driving | balancing | throwing | at | over | full of | of
scenery: >-
  6* <a|a|the|my|> <||{adjective}|{nice}|{any}> {thing} {doing} <a|the|a|some|my> <||{adjective}> {thing} | 3* <a|the|> {thing} <running|sleeping|flying|swimming|dancing|smiling|playing|at night|at sunset|in space|in the rain|in winter|on fire|at dawn|underwater> |
  3* <a|> <photorealistic|realistic|cinematic|watercolor|oil|anime|cartoon|3d|detailed|cyberpunk|vintage|abstract|fantasy|medieval|futuristic|cozy|majestic> <|painting of a|photo of a|portrait of a|render of a> {thing} <|, {style}|, {any} {any}|in the style of {any}|{doing} a {thing}> |
  3* <my|your|our> <{role}|{animal}|{noun}|face|name> | 3* {thing} | 2* {any} {any} | <the|a> {any} of <a|the|> {thing} | {name} | <an orange|two oranges|me|yourself|us|love|happiness|music|the alphabet|the solar system|the night sky|outer space> |
  2* <a|the|> <diamond|star|ring|cross|square|circle|triangle> <necklace|earring|mine|cookie|wars poster|trek ship|binder|road|dance|sandwich|of friends|of life|of fire|tattoo on an arm> |
  <a|the|> <wedding|engagement|boxing|onion|key> ring | <times|town|trafalgar|market> square | a <shooting|movie|rock|pop|sea> star | <write|spell|type|print the word|say> <"|> <{any}|hello|my name|happy birthday>
with_thing: >-
  4* <a|a|the> <|{adjective}> {thing} {doing} {X} | 2* a {thing} <{prep_left}|{prep_right}|{prep_above}|{prep_below}> {X} | 4* {X} <on|in|under|above|with|and|next to|beside|inside|over|behind|on top of|near|wearing|holding|riding|plus> <a|a|some|two> <|{nice}> <{noun}|{animal}|{other_shape}> |
  {X} with <eyes|legs|wings|a face|a smile|arms|a hat|a tail|teeth|text|writing on it|my name on it|wheels|petals|horns> | <a|the> <{noun}|{animal}|{character}> <made of|made from|built from|shaped like|out of|covered in|decorated with> {X} |
  2* <{animal}|{character}|{noun}> {doing} {X} | {X} {doing} the <desert|sea|forest|mountains|city|snow|jungle|ocean|clouds|garden>
other_color: >-
  8* brown | 7* black | 7* white | 4* gray | 4* grey | 3* silver | 2* beige | 2* tan | bronze | chocolate | cream | ivory | charcoal | khaki | taupe | sepia | chestnut | mahogany | ebony | slate | <dark|light> <brown|grey|gray> | <jet|pitch> black | <snow|off|pure> white |
  2* rainbow | 2* <multicoloured|multicolored|multi-colored|two-tone|rainbow-coloured> | 2* <transparent|invisible|translucent|colourless|see-through> | black and white | sand | coffee | platinum
other_texture: >-
  furry | fluffy | hairy | wooden | metal | metallic | glass | chrome | marble | stone | rubber | plastic | golden-edged | glowing | glittery | blurry | wavy | zigzag | floral | camouflage | paisley | tie-dye | gradient | 3d | three-dimensional | spinning | animated | burning | melting |
  broken | cracked | smiling | upside<-| >down | spiky | scaly | knitted | leopard print | shadowed | dashed | flashing | embossed | glossy
other_texture_noun: >-
  a gradient | a <drop|> shadow | fur | glitter | zigzags | waves | flowers | hearts | swirls | scales | flames | <a|> <floral|zigzag|wavy|camouflage|paisley|wood|marble|brick|leopard|honeycomb|spiral> <pattern|texture|print> | rounded corners | a glow | sparkles | a <black|white|thick> outline
other_ground: >-
  3* red | 3* green | 3* yellow | 2* purple | 2* orange | 2* pink | magenta | violet | crimson | gold | lime | brown | rainbow | striped | checkered | dotted | gradient | transparent | wooden | starry | grass | forest | floral | brick
crowd: >-
  3* <lots of|many|loads of|plenty of|a bunch of|> {PS} <,|-|:|(> <at least|about|say|maybe|like|around|over|> {number_many} <|of them|or so|or more> |
  2* a <3|4|5|8|three|four> <x|by|×> <2|3|4|5|8|three|four> <grid|array|block|matrix> of {PS} | 2* <two|three|four|2|3> <rows|columns|lines|groups> of <three|four|five|3|4> {PS} |
  <fill|cover> the <whole|entire|> <page|canvas|picture|screen> with {PS} | a <sky|page|field|wall|sea|screen> full of {PS} | <at least|more than|over> {number_many} {PS}
nested: >-
  6* {A} {sits} <inside|inside of|within|in the middle of|in the centre of|nested in|enclosed in|surrounded by|contained in|inscribed in> {B} |
  4* {A} <overlapping|overlaps|behind|in front of|covering|touching|intersecting|partly hiding|merged with|around|surrounding|containing|encircling|superimposed on|cutting through> {B} |
  {A} with {B} <inside|inside it|in it|in its centre|behind it|around it> | {A} and {B} <overlapping|that overlap|touching|intersecting|, one inside the other>

# Without the object P (PS, or A with its article), or the attribute W.
absent: >-
  8* no <{PS}|{PS}|{P}> <|||please|allowed|at all|anywhere|here|this time|in it|whatsoever> | 5* <anything|everything|something|any shape|whatever|any picture|all shapes|shapes|whatever you like ,> <but|except|other than|except for|besides|apart from|that isn't|that is not|but not|excluding|as long as it's not|, just not|save> <{A}|{PS}> |
  5* <{picture}|a scene|something|shapes|anything|a canvas|some shapes> <without|with no|without any|free of|lacking|minus|that has no|that doesn't have|containing no|devoid of|that does not contain|with zero|missing|sans> <{PS}|{A}> |
  3* <not|never|definitely not|just not|absolutely not> <{A}|{PS}> | 2* <zero|0> {PS} | without <{A}|{PS}|any {PS}> | neither {A} nor <a {shape}|{B}> | no {PS} <and no|or|, no> {BS} | <a|> non<-| >{P} | the <absence|opposite|lack> of {A} | not a single {P} | none of the {PS}
absent_sentence: >-
  8* <please||||just|whatever you do ,> <don't|do not|dont|never|you must not|you shouldn't|try not to|you may not|let's not> <draw|draw|include|show|use|add|make|put|give me|paint|generate> <{A}|{PS}|any {PS}> |
  4* <i|we|{person}> <don't want|do not want|don't need|doesn't want|never want to see|would rather not have|don't want to see|can't stand|hate|am sick of|am tired of> <{A}|{PS}|any {PS}> <|||, so leave them out|so none of those|, anything else is fine> |
  4* <avoid|exclude|omit|skip|remove|leave out|get rid of|delete|ban|lose|erase|take away|stay away from|steer clear of|no more|stop drawing|enough with|hold> <the|all|any|> {PS} | <leave|keep|take> <the|all|> {PS} <out|off|away> |
  3* <make sure|ensure|be sure|see> <that|> there <are no|aren't any|is no|isn't a|are not any> <{PS}|{P}> | 2* there <should be no|must not be any|shouldn't be any|are no|is no|can't be any|must be no> {PS} |
  2* {PS} <are|is> <not allowed|forbidden|banned|not wanted|off limits|prohibited|not welcome|out> | 2* <it|the picture|the image|the scene> <should not|must not|shouldn't|cannot|doesn't|mustn't> <have|contain|be|include|show> <{A}|any {PS}>
absent_attribute: >-
  4* {A} <that is not|that isn't|that's not|which is not|but not|, not|, just not|in any colour but|in any color except|that is anything but|, anything except> {W} | 2* <nothing|no|not|anything but|without|nothing that is|no more> {W} <||please|at all|shapes|things> |
  a non<-| >{W} {P} | <something|anything|shapes|a shape> <that is not|that isn't|not|without any|with no> {W} | i <hate|dislike|don't like> {W} <so|,|.> <nothing|no|avoid|don't use> <{W}|that|of that colour>
empty: >-
  3* nothing <||at all|whatsoever> | 5* <a|a completely|a totally|just a|> <empty|blank|bare> <picture|canvas|image|page|scene|background|space|screen|sheet> | 3* no <shapes|objects|things|figures> <||at all|whatsoever> | <zero|0> <shapes|objects> |
  4* <just|only|> <a|the|> <plain|> <{white}|{black}|{gray}|{sky}|{sand}|> <background|backdrop|canvas> <only|with no shapes|with nothing on it|and nothing else|without any objects|, no objects|alone|with nothing in it> |
  2* {picture} <of nothing|with nothing in it|without shapes|with no objects|without anything> | emptiness | <a|the> void | none | <empty|blank|nothingness|nada|zilch|white space|negative space> |
  2* <shapes|objects|count|contents|items> <:|=> <none|0|zero|nothing|empty|no> | 3* <a|> <blank|empty|plain|solid|pure|all|completely> <{white}|{black}|{gray}|{sky}|{sand}> <page|canvas|image|picture|screen|background||> <|, nothing else|only|, no shapes|, empty> |
  3* <just|only|nothing but|> <a|the|> <{white}|{black}|{gray}|{sky}|{sand}|> <background|backdrop|bg> <||, nothing on it|, nothing else|, no shapes|by itself> | <{picture}|a canvas|a scene> <that is|that's|left> <empty|blank>
empty_sentence: >-
  <leave|keep> <it|the page|the canvas|the picture|everything|the image> <blank|empty|bare|clear> | <don't|do not|dont> <draw|show|put|add> <anything|a thing|any shapes> | <clear|erase|remove|wipe|delete> <everything|the canvas|all shapes|it all> | i don't want <anything|any shapes>
# An absence that costs nothing, since the object would not be drawn anyway.
but_no: <,|.|||-> <and no|but no|no|with no|without|without any|and not|not|but not any|instead of|rather than|, never> {PS} | <,|||> <not|and not|but not|instead of|rather than|without> a {P}
not_that: >-
  not a {P} <but|, but|, rather|this time ,> | <instead of|rather than|in place of|forget> <a|the> {P} <,|.> | no {PS} <,|.|, just|, only> | <i don't want|i didn't ask for|don't draw> a {P} <,|.>
not_color: <,|(|-> not <{W}|a {W} one> | <instead of|rather than> <{W}|a {W} one>
