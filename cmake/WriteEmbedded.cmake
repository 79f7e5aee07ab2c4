# The digest makes the source change with the file, which a compiler cache cannot see for itself.
file(SHA256 ${FILE} digest)
file(WRITE ${OUTPUT} "// ${digest}
#include <string_view>
asm(R\"(.pushsection .rodata
unclone_${NAME}_start: .incbin \"${FILE}\"
unclone_${NAME}_end:
.popsection)\");
extern \"C\" const char unclone_${NAME}_start[], unclone_${NAME}_end[];
namespace unclone::embedded {
std::string_view ${NAME}() { return {unclone_${NAME}_start, unclone_${NAME}_end}; }
}
")
