// The protobuf messages that Chromium's MojoLPM generator makes of a mojom schema. Derived when a file is read,
// because compiled code for so many wrappers would outweigh the rest of the loader.
#pragma once

#include "loaders/common/proto_schema.h"
#include "loaders/webnn/schema.h"

namespace qref::webnn {

/// A whole file is a Testcase:
///
///   Testcase          { repeated Action actions; uint32 seed_for_input_data; }
///   Action            { CreateGraphAction create_graph; Device device; }
///   CreateGraphAction { GraphInfo graph_info; }
///   a struct or union { uint32 old; or { uint32 id; m_MEMBER... } new; }
///   an array          { repeated { value; } values; }, and if its size is fixed also { value; } value_0, value_1...
///   a map             { repeated { { value; } key; { value; } value; } values; }
ProtoSchema mojolpm_messages(const Schema& schema);

}  // namespace qref::webnn
