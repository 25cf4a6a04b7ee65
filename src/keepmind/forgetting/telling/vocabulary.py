"""What is known of words before any message is read. A small store cannot say which of its words are common."""

from keepmind.recall.terms import terms_of

CALENDAR = frozenset(
    terms_of(
        """
        monday tuesday wednesday thursday friday saturday sunday
        january february march april may june july august september october november december
        """
    )
)

# Words with many uses. Two of them may give a fact away, but one alone does not.
ORDINARY = frozenset(
    terms_of(
        """
        accept access act action active activity admire adult advice afternoon agree aim air allergic allergy allow
        amazing amount animal annual apartment app apple apply appointment appreciate approach area arm arrive art
        attend attention aunt autumn available baby bag balance ball band bank bar base bath beach bear beat beautiful
        bed believe benefit bike bill bird birth birthday bit black block blood blue board boat body book boss bottle
        bottom box boy boyfriend brand bread break breakfast bridge brief bright brother brown budget build bus business
        busy button cake camp cancel car card care career carry case cash cat catch cause center centre chair challenge
        chance channel charge chase chat cheap child children choice church city class clean clear client close cloud
        club coach coffee cold colleague collect college color colour comfort common community company complete computer
        condition confirm connect consider contact continue contract control conversation cook cool copy corner cost
        count country couple course cousin cover create credit cross cup cut dad damage dance dark data daughter dawn
        deadline deal dear debt decide deep degree deliver describe design desk detail develop device diagnose diet
        difficult dinner direct discuss doctor document dog dollar door dose double draw dream dress drive drop dry due
        earn east edit editor education effect effort email employ employer encourage energy engine enter environment
        error euro evening event exam example excite exercise expect expensive experience explain explore express eye
        face fail fair faith fall fan fast father fear feature fee field fight figure file fill film final finish fire
        fish fit fix flat flight floor flower fly focus food foot football form format forward frank free fresh front
        fruit fun future game garden gate general gift girl girlfriend glad glass goal gold grace grade grandfather
        grandmother grant grateful gray green grey ground group grow guest guide guy gym habit hair half hand happen
        happy hard head health hear heart heavy hill history hit hobby hold holiday hope horse hospital host hot hotel
        house huge human hunter hurt husband ice id idea image impact improve income increase information inside inspire
        install insurance interest invite issue item jack job join journey joy jump key kid king kitchen lake land
        language laptop late laugh launch lead learn leg lesson letter level library license licence light limit line
        link list listen load loan local location lock log login lose loss loud lunch machine mail man manage manager
        map mark market match material matter max meal measure media medical medication medicine meet member message
        metal method middle mike mile milk min mind miss mobile mode model mom moment money morning mother motivate
        mountain mouse move movie mum music nature neighbor neighbour network news nice night noise normal north note
        notice offer office oil online option orange organize outside own owner pack package page pain paint pair paper
        parent park partner party pass passion passport password past pat path pay peace penny period personal pet phone
        photo pick picture piece pin pink plant play point policy pool poor popular position positive possible post
        pound power practice prepare present press pretty price print private problem process produce product
        professional profile program progress property protect proud provide public pull purple purpose push quality
        quick quiet race radio rain raise range rate ray reach read ready real realize reason receive recommend record
        red reduce reference regular relate relationship relax release remind remove rent repair repeat report request
        require research respond response rest restaurant result return review rich ride ring rise risk river road rob
        rock role room rose round route routine rule safe salary sale salt schedule school score screen sea search
        season seat secret security sell send senior sense series serve server service session shape share shell shift
        ship shoe shop shot shower sick side sign silver simple sing single sister sit site situation size skill skin
        sky slack sleep slow smart smile snow social soft software son song sort sound source south space speak special
        speed spend sport spring square staff stage stand standard star state station status step stick stock stone
        story straight strange street strength stress strong struggle student study stuff style subject success suffer
        sugar suggest summer sun supply support surprise sweet swift switch system table target task taste tax tea teach
        team term test text theme ticket tip title tomorrow tonight tool top topic total touch tough tour town track
        trade traffic train travel treat tree trip trouble true trust tv uncle understand unit university update usual
        version video view visit voice wait wake walk wall warm wash watch water wear weather web website wedding
        weekend weekly weight welcome west white whole wide wife wild win wind window wine winter wish woman wonder wood
        world worry wrong yellow yesterday young zone
        """
    )
)

# Facts are phrased with a few verbs, and people say the same with others. Each line's words stand for one another.
_ALIKE = """
    live move based reside relocate settle hometown
    work job employ employer hire join
    like love enjoy prefer favorite favourite fan adore
    dislike hate detest
    earn salary income wage make
    owe debt
    born birthday birth
    mother mom mum
    father dad
    child kid children
    allergic allergy
    pregnant pregnancy
    anxious anxiety
    marry marriage
    neighbor neighbour
    color colour
    wohne wohnt wohnen lebe lebt gezogen umgezogen
    vivo vive vives vivimos mude moro mora abito abita
    habite habites habitons vis vit demenage
"""
ALIKE = {term: terms for line in _ALIKE.strip().splitlines() for terms in [frozenset(terms_of(line))] for term in terms}

# People mention places and firms for many reasons. With one of these words, it is where they live or work.
_TIES = {
    "live": "home house flat apartment room rent local address neighborhood neighbourhood resident citizen",
    "work": "boss salary wage colleague coworker team office shift career position role intern staff payroll",
}
TIES = {terms_of(verb)[0]: frozenset(terms_of(words)) for verb, words in _TIES.items()}

# These only introduce a name: "My son Max" says all of "Son is called Max".
NAMING = frozenset(terms_of("called named user user's"))

# Those about whom a person often speaks, and of whom the same things can be true. A line's words may mean the same one.
_OTHERS = """
    wife spouse partner girlfriend fiancee ex
    husband spouse partner boyfriend fiance ex
    mother mom mum parent
    father dad parent
    son boy child children kid baby
    daughter girl child children kid baby
    brother sibling
    sister sibling
    grandmother grandma grandparent
    grandfather grandpa grandparent
    aunt
    uncle
    cousin
    niece
    nephew
    friend colleague coworker boss neighbor neighbour roommate flatmate landlord guest client
    dog puppy pet
    cat kitten pet
"""
KINDS_OF_OTHERS = [frozenset(terms_of(line)) for line in _OTHERS.strip().splitlines()]
OTHERS = frozenset[int]().union(*KINDS_OF_OTHERS)
