// The protobuf messages that Chromium's MojoLPM generator makes of a mojom schema. Derived when a file is read,
// because compiled code for so many wrappers would outweigh the rest of the loader.
#pragma once

#include <google/protobuf/descriptor.h>

#include "loaders/webnn/schema.h"

namespace qref::webnn {

/// Adds the messages to `pool`, and gives the one that a whole file is:
///
///   Testcase          { repeated Action actions; uint32 seed_for_input_data; }
///   Action            { CreateGraphAction create_graph; Device device; }
///   CreateGraphAction { GraphInfo graph_info; }
///   a struct or union { uint32 old; or { uint32 id; m_MEMBER... } new; }
///   an array          { repeated { value; } values; }, and if its size is fixed also { value; } value_0, value_1...
///   a map             { repeated { { value; } key; { value; } value; } values; }
const google::protobuf::Descriptor& add_mojolpm_messages(const Schema& schema, google::protobuf::DescriptorPool& pool);

}  // namespace qref::webnn
