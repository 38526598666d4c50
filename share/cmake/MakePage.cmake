# Puts share/report together as one page, with d3 in it. Run with -P, given SOURCE, PAGE, SCRIPTS, D3 and OUTPUT.
file(READ ${SOURCE}/${PAGE} page)
file(READ ${SOURCE}/page.css style)
file(READ ${D3} d3)

# The modules are joined in the order given, so their top-level names must differ.
foreach(name IN LISTS SCRIPTS)
  file(READ ${SOURCE}/${name} module)
  string(REGEX REPLACE "\nimport {[^}]*} from \"[^\"]*\";" "" module "${module}")
  string(REPLACE "\nexport " "\n" module "${module}")
  string(APPEND script "${module}\n")
endforeach()

string(REPLACE [[<link rel="stylesheet" href="page.css" />]] "<style>\n${style}</style>" page "${page}")
list(GET SCRIPTS -1 main)
string(REPLACE "<script type=\"module\" src=\"${main}\">" "<script type=\"module\">\n${script}" page "${page}")
string(REPLACE [[<script src="d3.min.js">]] "<script>\n// d3 is under the BSD 3-Clause License.\n${d3}" page "${page}")
file(WRITE ${OUTPUT} "${page}")
