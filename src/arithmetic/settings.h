// The short spelling of a Description, which --arithmetic takes: presets and [SITES.]SWITCH=VALUE[@OPERATION].
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "arithmetic/description.h"

namespace qref {

/// One SWITCH=VALUE.
struct Setting {
  std::string_view spelling;
  Choices choices;
  std::vector<SiteKind> kinds;  ///< The only kinds of site that read it. Empty if any might.
};
std::span<const Setting> arithmetic_settings();

/// A name for a list of settings.
struct Preset {
  std::string_view name;
  std::vector<std::string_view> entries;  ///< Each [SITES.]SWITCH=VALUE.
};
std::span<const Preset> arithmetic_presets();

/// A usage error, which names what is allowed, if an entry is unknown.
Description parse_arithmetic(std::string_view list);

/// The settings that make these choices, separated by commas.
std::string spelling_of(const Choices& choices);

std::string_view name_of(SiteKind kind);

/// Says of each entry of `asked` that is not among `effective` that it has no effect.
std::vector<std::string> notes_on_idle_entries(const Description& asked, const EntrySet& effective);

}  // namespace qref
