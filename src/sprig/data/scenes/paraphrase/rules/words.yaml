# Model-labelled names for what scenes hold. `templates.py` has the notation; ~ is a plural's place.
circle: >-
  30* circle | 4* dot | 3* disc | 2* disk | 2* ball | 2* round <shape|thing|one|blob|spot|dot> |
  2* circular <shape|form|figure|disc|blob|spot|patch> | orb | sphere | spot | blob | roundel |
  filled circle | full circle | circular dot | <round|circular> <object|form|mark|blot|patch> | round | point | polka dot | circel | sircle | cirkle | circl | circ |
  <globe|bubble|button|circular button|round button|pellet> | round <disc|disk|ball|figure|patch>
square: >-
  30* square | 4* box | 2* block | tile | square <box|block|tile> | squarish shape | boxy shape |
  square~ with <four|4> <equal|> <sides|corners> | <shape|figure>~ with <four|4> equal sides |
  regular quadrilateral | <box|rectangle|quadrilateral>~ with <four|4|> equal sides | equal<-| >sided <box|rectangle|quadrilateral> | square<-| >shaped <thing|figure|tile> | quadrate | sqaure | skware | squar | sq |
  <square|boxy> <patch|panel|slab|pixel> | <four|4><-| >sided <shape|figure>~ with <all|> equal sides | <equilateral|perfect> <box|rectangle>
triangle: >-
  30* triangle | 3* triangular <shape|form|figure|thing|wedge> | 2* wedge | pyramid | delta | trigon |
  3* <three|3><-| ><sided|cornered|pointed> <shape|figure|polygon|thing|one> | tri | triangel | tryangle |
  2* <shape|figure|polygon>~ with <three|3> <sides|corners|edges> | <equilateral|isosceles> triangle |
  triangle~ with <three|3> <sides|corners> | pyramid shape | wedge shape | <triangle|pyramid><-| >shaped <thing|figure> | 3-gon | triangle~ pointing up |
  <three|3><-| ><sider|pointed wedge|angled shape> | <arrowhead|▲~~|🔺~~>
rectangle: >-
  30* rectangle | 5* oblong | 3* rectangular <shape|form|figure|box|block|bar|thing> | 2* bar | 2* rect |
  brick | slab | 2* <long|wide|oblong|elongated|stretched> <box|block|rectangle> | oblong shape |
  rectangel | rektangle | plank | strip | <brick|bar> shape | <oblong|rectangle><-| >shaped <thing|figure> | <box|block>~ wider than it is tall | horizontal <bar|rectangle> |
  <rectangular|oblong> <slab|panel|strip|tile|patch> | <stretched|elongated|long|wide> square | <four|4><-| >sided oblong
diamond: >-
  30* diamond | 6* rhombus | 3* lozenge | rhomb | rhombi~~ | rhomboid | kite shape | <rhombus|lozenge> shape | rhombuses~~ | <diagonal|slanted|tipped> square | square~ <rotated|turned|tilted> <by|> 45 degrees | rhombic <shape|figure> |
  gem <shape|> | 2* <tilted|rotated|turned> square | square~ <standing|balanced|turned|> on its <corner|point|tip> |
  diamond<-| >shaped <thing|figure|tile> | dimond | diamon | daimond | rombus
star: >-
  30* star | 4* <five|5><-| ><pointed|point> <star|star|shape> | 2* pentagram | starburst | asterisk | starlet |
  star<-| >shaped <thing|figure|mark> | 2* <star|shape>~ with <five|5> points | starry shape | pentacle | sparkle | star <shape|symbol> | <stellar|star-like> <shape|figure> | pointy star | starr |
  <five|5><-| ><pointer|pronged star|spiked star|tipped star> | <★|⭐|☆>~~
cross: >-
  30* cross | 6* plus <sign|sign|symbol|shape|mark> | 6* plus | x | plus<-| >shaped <thing|figure|mark> | plusses~~ | <medical|first aid> cross | 2* + <sign|shape|symbol> | x <shape|mark|sign> |
  addition <sign|symbol> | cross<-| >shaped <thing|figure|mark> | <greek|swiss|upright> cross | crucifix |
  crosshair | cruciform <shape|figure> | cros | kross
ring: >-
  30* ring | 5* hoop | 3* <donut|doughnut> | 2* <donut|doughnut|o|hoop> shape | 2* loop | 2* annulus | torus |
  4* <hollow|hollow|open|empty|unfilled|outlined> <circle|circle|disc> | halo | circlet | o-ring | washer |
  3* <circle|disc>~ with a hole <in it|in the middle|in the centre|in its center|> | circle outline | band | bagel | annuli~~ | annular <shape|figure> | hula hoop | <donut|doughnut|hoop><-| >shaped <thing|figure> | o | <circle|disc>~ with <an empty|a hollow|no> <centre|center|middle> |
  outline~ of a circle | circular <band|outline> | ring<-| >shaped <thing|figure>
shape: 8* shape | 2* object | figure | thing | form | item | geometric <shape|figure|form> | symbol

# A shape as an adjective, and as a clause.
circle_like: 4* round | 3* circular | rounded | spherical | <circle|disc|ball><-| >shaped | perfectly round
square_like: 3* square | squarish | boxy | <square|box><-| >shaped
triangle_like: 4* triangular | 3* <three|3><-| ><sided|cornered> | <triangle|wedge|pyramid><-| >shaped
rectangle_like: 4* rectangular | 2* oblong | <rectangle|brick|bar><-| >shaped
diamond_like: 3* <diamond|rhombus|lozenge><-| >shaped | rhombic
star_like: 3* star<-| ><shaped|like> | <five|5><-| >pointed | starry
cross_like: 3* <cross|plus><-| >shaped | cruciform
ring_like: 3* <ring|donut|hoop|doughnut><-| >shaped | annular | hollow round
circle_as: <shaped like|in the shape of|like> a <circle|ball|disc|dot> | with no corners
square_as: <shaped like|in the shape of|like> a <square|box> | with <four|4> equal sides
triangle_as: <shaped like|in the shape of|like> a <triangle|pyramid> | 2* <with|that has|having> <three|3> <sides|corners|angles|edges|points>
rectangle_as: <shaped like|in the shape of|like> a <rectangle|brick|bar> | with two long and two short sides
diamond_as: <shaped like|in the shape of|like> a <diamond|rhombus|lozenge>
star_as: <shaped like|in the shape of|like> a star | <with|that has> <five|5> points
cross_as: <shaped like|in the shape of|like> a <cross|plus|plus sign>
ring_as: <shaped like|in the shape of|like> a <ring|donut|hoop>

red: >-
  30* red | 4* crimson | 4* scarlet | 2* ruby | 2* cherry | vermilion | carmine | reddish | maroon | cardinal |
  burgundy | rouge | <vermillion|garnet|claret|cranberry|ruddy|tomato|brick|wine|strawberry|cerise red|fire-engine red|oxblood|redd|rojo> | <vermillion|garnet|claret|cranberry|blood|sanguine|carnelian|rubine|poppy|chili|russet> | 4* <cherry|ruby|blood|brick|fire|fiery|flame|lipstick|strawberry|berry|pillar box|cardinal|fire engine|tomato|apple|rose|wine|crimson|scarlet|candy><-| >red |
  <oxblood|ruby|blood|wine|cherry|brick|tomato><-| ><coloured|colored|toned|hued> | <cinnabar|rubicund|carnation red|merlot|ferrari red|signal red|incarnadine>
green: >-
  30* green | 4* emerald | 4* lime | 2* jade | olive | greenish | mint | verdant | viridian | grassy | chartreuse | 3* <moss|sage|shamrock|forest|grass|mossy|leafy|malachite|pistachio|avocado|fern|evergreen|greeny|verde|minty> |
  5* <lime|emerald|forest|sea|spring|hunter|olive|shamrock|frog|light|grass|leaf|apple|kelly|jade|mint|pea|moss|bottle|leafy|pine><-| >green | gren |
  <grass|leaf|moss|lime|olive|emerald><-| ><coloured|colored|toned|hued> | <kelly|clover|peridot|celadon|pine|verdigris|seaweed|basil|kiwi>
blue: >-
  30* blue | 3* navy | 3* cobalt | 3* azure | 3* sapphire | 2* ultramarine | bluish | cerulean | indigo | blu | 2* <lapis|denim|cornflower|blueish|bluey|lapis lazuli|azul|blueberry|periwinkle> |
  5* <royal|royal|navy|cobalt|ocean|sea|azure|steel|prussian|true|midnight|sapphire|denim|cornflower|marine|dark|deep><-| >blue | bleu |
  <ocean|sapphire|navy|cobalt|sea><-| ><coloured|colored|toned|hued> | <royal|marine|ocean|lazuli|prussian>
yellow: >-
  30* yellow | 5* golden | 4* gold | 3* lemon | 2* canary | mustard | yellowish | sunny | lemony | blond | yello | 2* <saffron|citrine|flaxen|straw|topaz|corn|gilded|daffodil|banana|sunflower|buttercup|goldenrod|blonde|butter|primrose|citron|maize|honey|sunshine|dandelion|yellowy> |
  4* <lemon|canary|golden|sun|gold|pale|buttercup|sunshine|banana|sunflower|butter|mustard|sunny|daffodil><-| >yellow | yelow |
  <lemon|gold|sun|banana|butter><-| ><coloured|colored|toned|hued> | <custard|aureate|sulphur|sulfur|yolk|buttery|jonquil>
orange: >-
  30* orange | 4* tangerine | 3* amber | 2* apricot | peach | pumpkin | carrot | orangey | orangish | coral |
  marigold | rust | ginger | copper | mandarin | 2* <clementine|persimmon|terracotta|ochre|peachy|rusty|orangy|satsuma|papaya|salmon> | 3* <pumpkin|burnt|blood|amber|apricot|rust|flame|carrot|sunset|tangerine|fiery><-| >orange | ornage |
  <carrot|pumpkin|amber|rust><-| ><coloured|colored|toned|hued> | <cantaloupe|marmalade|mango|coppery|tawny>
purple: >-
  30* purple | 6* violet | 3* lavender | 2* lilac | 2* plum | 2* amethyst | 2* mauve | grape | purplish | aubergine |
  eggplant | <purply|heliotrope|wisteria|mulberry|purpley|violaceous> | 3* <royal|grape|plum|lavender|light|amethyst|imperial|violet|deep><-| >purple | purpel | perple |
  <plum|grape|lavender><-| ><coloured|colored|toned|hued> | <tyrian|iris|byzantium|purpleish|violette>
cyan: >-
  30* cyan | 6* turquoise | 5* aqua | 4* teal | 2* aquamarine | 4* <light|sky|baby|pale|ice|aqua|turquoise><-| >blue |
  blue<-| >green | <greenish|greeny> blue | cyanish | turqoise | <seafoam|cyaan|tiffany blue|aqua green|teal blue|robin egg blue|powder blue|arctic blue>
magenta: >-
  30* magenta | 6* pink | 5* fuchsia | 4* <hot|bright|shocking|neon|deep|bubblegum|rose|fuchsia><-| >pink | fuschia |
  cerise | pinkish | rose | raspberry | orchid | <pinkish|pinky> purple | purplish pink | majenta | <rosy|fuscia|fushia|fuchia|pinky|flamingo pink|barbie pink|light pink|reddish purple|pink-purple>
# What has each colour, as in "the colour of grass".
red_thing: blood | a <tomato|strawberry|cherry|ruby|fire engine|stop sign|rose|poppy> | <ketchup|cherries|rubies|wine>
green_thing: 2* grass | a <leaf|lime|frog|cucumber|pea> | <leaves|moss|emeralds|spinach|jade|a emerald>
blue_thing: the <ocean|sea|deep sea> | a <sapphire|blueberry|cornflower> | <jeans|denim|sapphires|blueberries>
yellow_thing: the sun | a <lemon|banana|canary|sunflower|daffodil|school bus> | <butter|gold|lemons|sunshine|mustard>
orange_thing: a <carrot|pumpkin|tangerine|orange|apricot|traffic cone> | <carrots|marmalade|amber|pumpkins>
purple_thing: a <plum|grape|eggplant|aubergine|amethyst|violet> | <grapes|lavender|violets|plums>
cyan_thing: a <swimming pool|lagoon|tropical sea> | <turquoise|ice>
magenta_thing: a <flamingo|fuchsia|raspberry|orchid> | <bubblegum|candy floss>
shade: bright | dark | deep | vivid | bold | rich | pure | neon | vibrant | nice | strong | brilliant | electric | {any}

small: >-
  20* small | 7* little | 7* tiny | 2* mini | 2* miniature | wee | petite | teeny | <teeny|teensy> <tiny|weeny|weensy> |
  itty<-| >bitty | itsy<-| >bitsy | lil | minuscule | smallish | smol | compact | diminutive | minute | baby | smaller |
  small<-| >sized | micro | dinky | pint-sized | microscopic | undersized | tiny little | puny | titchy | 3* <miniscule|teensy|tiddly|slight|bitty|pocket-sized|bite-sized|fun-size|sm|xs|teeny-weeny|dwarf|shrunken|weeny|tiniest|smallest|littlest|midget|lilliputian>
large: >-
  16* large | 14* big | 5* huge | 4* giant | 2* enormous | 2* massive | 2* gigantic | jumbo | oversized | great big |
  bigger | larger | colossal | immense | mega | sizable | sizeable | hefty | large<-| >sized | humongous | ginormous |
  biggish | king-size | xl | chunky | whopping | vast | fat | grand | mammoth | full-size | big fat | 3* <gargantuan|titanic|monster|monstrous|supersized|super-sized|oversize|outsized|largish|lg|xxl|bulky|substantial|tremendous|monumental|biggest|largest|hulking|big ol|king-sized|good-sized|enlarged|maxi|towering|mighty|extra-large>
very: very | really | super | extra | quite | fairly | rather | pretty | nice and | kinda | slightly

solid: 6* solid | 6* plain | filled | filled<-| >in | flat | unpatterned | solid<-| ><colour|color> | smooth | untextured | <plain|solid|fully|solidly> filled | <uniform|patternless|unmarked|block-coloured|single-colour|flat-coloured>
striped: >-
  14* striped | 3* stripy | 3* stripey | lined | banded | stripe<-| >patterned | pinstriped | <zebra|candy|tiger><-| >striped |
  hatched | streaked | stripe | barred | stripped | <striated|streaky|zebra|zebra-print|pinstripe|ribbed|stripes|line-patterned>
checker: >-
  14* checkered | 4* chequered | 3* checked | 3* checkerboard | 2* chessboard | plaid | gingham | checker | tartan |
  <checker|chess|checker board|check><-| >patterned | checkerd | <checkerboarded|chequerboard|checkers|check|chess|checkerboard-patterned|chessboard-style|chequer|gridded|checky>
dotted: >-
  14* dotted | 4* spotted | 3* spotty | 2* dotty | 4* polka<-| ><dot|dotted> | 2* speckled | freckled | stippled | dappled |
  dot<-| >patterned | flecked | polkadot | <speckly|polka|pimpled|mottled|specked|polkadotted|dots|spot-covered|dot-covered>
solid_noun: >-
  3* no <pattern|texture|stripes|dots|spots|markings> | a <solid|plain|flat> <fill|colour|color|finish> |
  <solid|plain> <fill|colour|color>
striped_noun: >-
  8* stripes | lines | bands | <a|> <stripe|striped|stripy|zebra> <pattern|texture|fill|design|print> |
  <thin|diagonal|zebra|some> stripes
checker_noun: >-
  3* checks | 2* checkers | 6* <a|> <checkerboard|chessboard|checkered|chequered|checker|check|checked|plaid|chess board>
  <pattern|pattern|texture|fill|design|print> | a checkerboard
dotted_noun: >-
  6* dots | 5* spots | 4* polka<-| >dots | speckles | freckles | <little|some|lots of> <dots|spots> |
  2* <a|> <dot|dotted|spotted|polka dot|spotty> <pattern|texture|fill|design|print>

white: 12* white | <plain|pure|clean|snow|bright|blank|off> white | ivory | snowy | <paper|milk|chalk|pearl> white | <snow|pearl|chalk>
black: 12* black | <plain|pitch|jet|solid|pure|midnight> black | 2* dark | ebony | <coal|ink|inky|night|deep> black | <midnight|onyx|jet|inky|night>
gray: 7* gray | 7* grey | <plain|mid|neutral|slate|medium|light|dark> <gray|grey> | silver | slate | ash | <charcoal|ashen|silvery|smoky|stone|concrete|pewter|steel gray|ash grey|greyish>
sky: 10* sky | 4* sky<-| >blue | 4* <light|pale|baby|powder|soft> blue | 2* blue | sky<-| ><colored|coloured> | <azure|blue sky|pastel blue|skyblue|pale sky>
sand: 10* sand | 4* beige | 3* tan | 3* sandy | sand<-| ><colored|coloured> | khaki | cream | light brown | <desert|beach|buff|ecru|camel|wheat|fawn|sandy beige|desert sand|sandstone>

number_1: 3* one | 2* 1
number_2: 6* two | 4* 2
number_3: 6* three | 4* 3
number_4: 6* four | 4* 4
number_5: 6* five | 4* 5
number_many: >-
  6* six | 5* seven | 4* eight | 4* nine | 5* ten | 2* eleven | 2* twelve | thirteen | fourteen | fifteen | sixteen | seventeen |
  eighteen | nineteen | 2* twenty | thirty | forty | fifty | sixty | seventy | eighty | ninety | 12* <6|7|8|9> |
  10* <1|1|2|3|4|5|6|7|8|9><0|0|1|2|3|4|5|6|7|8|9> | 2* <1|2|3|5><00|000|50> | <twenty|thirty|forty><-| ><one|two|three|four|five>
several_2: >-
  4* a pair of | 3* a couple <of|of|> | twin | couple <of|> | a duo of | double | pair of | a matching pair of | both | a brace of | dual
several_3: 4* a trio of | triple | a triplet of | trio of | a triad of | a threesome of
several_4: 3* a quartet of | two pairs of | quadruple | a foursome of | quartet of
several_5: 3* a quintet of | quintuple | quintet of
several_many: >-
  4* a dozen | 3* half a dozen | <two|three> dozen | 5* <a|one|two|three|five> <hundred|thousand|million|billion|zillion> |
  4* <dozens|hundreds|thousands|millions|scores|tons> of | countless | <infinite|endless|innumerable> |
  2* <three|four|five|3|4> <pairs|trios> of | 3* <two|three|four|2|3> <rows|groups|sets|columns|lines> of <three|four|five|3|4|5> |
  a <3|4|5|three|four> <by|x|×> <3|4|5|three|four> grid of | more than <five|5|six|ten> | a <sextet|septet|octet|swarm> of
times_2: 3* twice | two times | 2 times | doubled | duplicated
times_3: thrice | 2* three times | 3 times | tripled | in triplicate
times_4: four times | 4 times
times_5: five times | 5 times
times_many: "{number_many} times"

# Adjectives that ask for nothing.
nice: >-
  nice | simple | lovely | pretty | cute | neat | basic | single | beautiful | perfect | clean | regular | ordinary | normal |
  classic | good | cool | fun | quick | little old | cheerful | bold | crisp | clear | proper | humble | friendly | happy | fancy |
  standard | new | fresh | tidy | decent | elegant | gorgeous | wonderful | awesome | sweet | boring | damn | bloody | freaking |
  minimalist | minimal | 2d | geometric | lone | lonely | solitary | good old | random | plain old | bright | shiny | sharp |
  stylish | charming | splendid | fine | modest | typical | everyday | generic | adorable | amazing | handsome | dainty | jolly
alike: identical | matching | separate | equal | similar | same | individual | distinct | little old | <fine|neat|happy|pretty|basic> | more | nice | simple | cute | lovely
tag: >-
  8* shape | 2* icon | 2* symbol | figure | sticker | logo | emblem | graphic | design | thing | thingy | sign | badge | mark | motif |
  clipart | marker | sprite | glyph | token | pic | picture | image | drawing | emoji | doodle
