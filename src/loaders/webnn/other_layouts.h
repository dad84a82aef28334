// Recognizing files that were written for other revisions of Chromium's schema.
#pragma once

#include <string_view>

namespace qref::webnn {

/// For a text that does not parse: unsupported, naming the revision, if it bears the mark of one. Otherwise returns.
void refuse_other_layouts(std::string_view source);

}  // namespace qref::webnn
