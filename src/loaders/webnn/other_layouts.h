// Recognizing files that were written for other revisions of Chromium's schema.
#pragma once

#include <string_view>

namespace qref::webnn {

/// For a text that does not parse. If it is recognizably of another revision, refuses it as unsupported and names that.
void refuse_other_layouts(std::string_view source);

}  // namespace qref::webnn
