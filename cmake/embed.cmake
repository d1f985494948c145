# Writes OUTPUT: a C file with the text of the device code and builtins under ROOT, and a hash of all sources.
file(GLOB library ${ROOT}/src/compiler/library/*.weft)
set(patterns ${ROOT}/src/compiler/library/patterns.weft)
list(REMOVE_ITEM library ${patterns})
# These go by their names alone, which must differ.
file(GLOB_RECURSE device_code ${ROOT}/src/prelude_* ${ROOT}/src/*.cu ${ROOT}/src/*.cuh ${ROOT}/src/*_arguments.h ${ROOT}/src/*_device.h)
list(REMOVE_DUPLICATES device_code)

set(text "#include \"base/base.h\"\n\nconst embedded_file embedded_files[] = {\n")
foreach(path ${patterns} ${library} ${device_code})
  get_filename_component(name ${path} NAME)
  file(READ ${path} bytes HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${bytes}")
  string(APPEND text "    {\"${name}\", \"${bytes}\"},\n")
endforeach()
string(APPEND text "    {NULL, NULL},\n};\n\n")

file(GLOB_RECURSE inputs ${ROOT}/src/* ${ROOT}/include/*)
set(identity "")
foreach(path ${inputs})
  file(SHA256 ${path} hash)
  string(SHA256 identity "${identity}${hash}")
endforeach()
file(WRITE ${OUTPUT} "${text}const char build_identity[] = \"${identity}\";\n")
