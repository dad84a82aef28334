// The mojom types of Chromium's services/webnn/public/mojom/webnn_graph.mojom, at commit 00067438eefd.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace qref::webnn {

/// Whether a member holds operands that its operation reads or writes.
enum class Role { none, input, output };

/// A field of a struct, an alternative of a union, or a value of an enum.
struct Member {
  std::string_view name;  ///< For operands, without "_operand_id" or "_operand_ids".
  std::string_view type;  ///< A scalar type, "map", or a key of the Schema. Of one element, if this is an array.
  Role role = Role::none;
  bool is_array = false;
  int fixed_size = 0;  ///< An array's fixed size, if it has one.
  bool nullable = false;

  /// As a text-proto has it: "m_input_operand_id".
  std::string spelling() const;
};

struct Definition {
  enum Kind { enumeration, structure, choice };
  Kind kind;
  std::vector<Member> members;
};

/// By name. An enum that is nested in a struct is "Struct_Enum".
using Schema = std::map<std::string_view, Definition, std::less<>>;

/// Its string_views refer to static text.
Schema mojom_schema();

}  // namespace qref::webnn
