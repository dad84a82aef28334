# cmake -DIN=FILE -DOUT=FILE -P StringLiteral.cmake writes a file's bytes as a C++ expression of type std::string_view.
file(READ ${IN} digits HEX)
file(SIZE ${IN} size)
string(REGEX REPLACE ".." "\\\\x\\0" escapes "${digits}")
file(WRITE ${OUT} "std::string_view(\"${escapes}\", ${size})\n")
