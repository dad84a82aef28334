#include "verify/dump/dump_folder.h"

#include <algorithm>
#include <filesystem>

#include "io/files.h"
#include "qref/dump.h"
#include "tensor/boundary.h"
#include "tensor/error.h"
#include "tensor/words.h"
#include "verify/dump/entry_reader.h"

namespace qref {
namespace {

namespace fs = std::filesystem;

std::string with_underscores(std::string name) {
  for (char& c : name) {
    if (!is_alphanumeric(c)) c = '_';
  }
  return name;
}

// All but folders, so that a broken link is not passed over.
std::vector<std::string> files_in(const std::string& folder) {
  std::vector<std::string> files;
  std::error_code error;
  for (fs::recursive_directory_iterator at(folder, error); !error && at != fs::end(at); at.increment(error)) {
    if (std::error_code ignored; !fs::is_directory(at->symlink_status(ignored)))
      files.push_back(at->path().lexically_relative(folder).generic_string());
  }
  if (error) file_error(folder, "cannot be read as a folder: " + error.message());
  return files;
}

std::string stem_of(const std::string& file) { return fs::path(file).replace_extension().generic_string(); }

bool is_named_for_its_tensor(const MapEntry& entry) {
  const std::string stem = stem_of(entry.file);
  return stem == file_name_for(entry.tensor) || with_underscores(stem) == with_underscores(entry.tensor);
}

constexpr const char* kIndex = "index.json";

struct Listing {
  std::map<std::string, std::optional<MapEntry>> files;  // Each with its entry, if the map has one.
  std::set<std::string> indexed_names;                   // Plain and encoded, even if their files are missing.
};

// People delete and replace the files of a dump, so one that is missing is no error, and the header of a .npy that is
// named for its tensor overrules the entry. An index that lists no "tensors" is someone else's, and a file like any
// other.
void apply_index(const std::string& folder, const Limits& limits, Listing& listing) {
  auto& [files, indexed_names] = listing;
  const std::string path = (fs::path(folder) / kIndex).string();
  if (std::error_code error; !fs::is_regular_file(path, error) || !lists_tensors(path, limits)) return;
  files.erase(kIndex);
  for (const MapEntry& entry : read_map(path, limits)) {
    const bool describes_itself = entry.file == file_name_for(entry.tensor) + ".npy" && !entry.rearranges();
    const MapEntry by_header{.file = entry.file, .tensor = entry.tensor, .flat_shape = entry.tensor_shape};
    if (files.contains(entry.file)) files[entry.file] = describes_itself ? by_header : entry;
    indexed_names.insert({entry.tensor, file_name_for(entry.tensor)});
  }
}

Listing list_files(const std::string& folder, const std::string& map_file, const Limits& limits) {
  Listing listing;
  auto& files = listing.files;
  for (const std::string& file : files_in(folder)) {
    if (std::error_code error; !fs::equivalent(fs::path(folder) / file, map_file, error)) files[file];
  }
  if (map_file.empty()) {
    apply_index(folder, limits, listing);
    return listing;
  }
  files.erase(kIndex);
  for (const MapEntry& entry : read_map(map_file, limits)) {
    check_ordinary(fs::path(folder) / entry.file, text("the map lists it for \"{}\"", entry.tensor));
    files[entry.file] = entry;
  }
  return listing;
}

[[noreturn]] void refuse_as_either(const std::string& file, const std::string& one, const std::string& other) {
  file_error(file,
             text("could be \"{}\" or \"{}\": say which in a map file", std::min(one, other), std::max(one, other)));
}

}  // namespace

DumpFolder::DumpFolder(const std::string& folder, const std::string& map_file, const Limits& limits)
    : folder_(folder), map_file_(map_file), limits_(limits) {
  Listing listing = list_files(folder, map_file, limits);
  indexed_names_ = std::move(listing.indexed_names);
  for (const auto& [file, listed] : listing.files) {
    const std::size_t index = files_.size();
    // A folder may hold more tensors than the model has, and its index then lists them too. So an entry that only
    // repeats its file's name is no error if the model lacks it, and the file is then matched as if it had none.
    const bool goes_by_name = !listed || (map_file.empty() && is_named_for_its_tensor(*listed));
    files_.push_back({listed.value_or(MapEntry{.file = file}), !goes_by_name});
    if (listed) by_listed_name_.emplace(listed->tensor, index);
    if (std::error_code error; goes_by_name && !fs::is_directory(fs::path(folder) / file, error)) {
      const std::string stem = stem_of(file);
      if (!listed) by_whole_name_.emplace(file, index);
      by_stem_.emplace(stem, index);
      by_loose_stem_.emplace(with_underscores(stem), index);
    }
  }
}

bool DumpFolder::add_name(const std::string& name) {
  // An index that lists both "t.1" and "t_1" does not mean one for the other.
  const auto is_anothers = [&](const MapEntry& entry, Spelling spelling) {
    if (!indexed_names_.contains(name)) return false;
    if (!entry.tensor.empty()) return entry.tensor != name;
    return spelling == Spelling::loose && indexed_names_.contains(stem_of(entry.file));
  };
  const auto offer_all = [&](const auto& files, const std::string& key, Spelling spelling) {
    for (auto [at, end] = files.equal_range(key); at != end; ++at) {
      if (!is_anothers(files_[at->second].entry, spelling)) offer(at->second, name, spelling);
    }
  };
  const std::string encoded = file_name_for(name);
  offer_all(by_listed_name_, name, Spelling::whole);
  offer_all(by_whole_name_, encoded, Spelling::whole_encoded);
  offer_all(by_whole_name_, name, Spelling::whole);
  offer_all(by_stem_, encoded, Spelling::stem_encoded);
  offer_all(by_stem_, name, Spelling::stem);
  offer_all(by_loose_stem_, with_underscores(name), Spelling::loose);
  return offers_.contains(name);
}

void DumpFolder::offer(std::size_t index, const std::string& name, Spelling spelling) {
  File& file = files_[index];
  if (spelling > file.spelling || (spelling == file.spelling && name == file.name)) return;
  if (file.is_claimed) refuse_as_either(file.entry.file, file.name, name);
  offers_[name].insert(index);
  if (spelling == file.spelling) {
    file.rival = name;
  } else {
    file = {file.entry, file.is_listed, spelling, name};
  }
}

void DumpFolder::check_no_rival(const File& file) {
  if (file.rival) refuse_as_either(file.entry.file, file.name, *file.rival);
}

// Beside a file that spells the name exactly, a loose one may yet turn out to be an inner value's.
bool DumpFolder::claim(const std::string& name) {
  const auto offers = offers_.find(name);
  if (offers == offers_.end()) return false;
  std::vector<std::size_t> fits;
  for (const std::size_t index : offers->second) {
    if (files_[index].name == name) fits.push_back(index);
  }
  const auto is_loose = [&](std::size_t index) { return files_[index].spelling == Spelling::loose; };
  if (!std::ranges::all_of(fits, is_loose)) std::erase_if(fits, is_loose);
  for (const std::size_t index : fits) check_no_rival(files_[index]);
  if (fits.empty()) return false;
  if (fits.size() > 1) refuse_both(files_[fits[0]], files_[fits[1]]);
  files_[fits[0]].is_claimed = true;
  claimed_[name] = fits[0];
  return true;
}

void DumpFolder::refuse_both(const File& one, const File& other) const {
  const auto [first, second] = std::minmax(one.entry.file, other.entry.file);
  file_error(folder_, text("both {} and {} hold \"{}\", expected one file for each tensor", first, second, one.name));
}

Tensor DumpFolder::read(const TensorInfo& wanted) const {
  const MapEntry& entry = files_[claimed_.at(wanted.name)].entry;
  return read_entry((fs::path(folder_) / entry.file).string(), entry, wanted, limits_);
}

std::vector<std::string> DumpFolder::unclaimed() const {
  std::vector<std::string> all;
  for (const File& file : files_) {
    if (file.is_claimed) continue;
    check_no_rival(file);
    if (const auto other = claimed_.find(file.name); file.spelling != Spelling::none && other != claimed_.end())
      refuse_both(file, files_[other->second]);
    all.push_back(file.entry.file);
  }
  return all;
}

std::vector<std::string> DumpFolder::misnamed() const {
  std::vector<std::string> all;
  for (const File& file : files_) {
    if (file.spelling == Spelling::none && !file.is_listed) all.push_back(file.entry.file);
  }
  return all;
}

void DumpFolder::check_listed_names(const std::function<Status(const std::string&)>& look_up) const {
  const std::string map = map_file_.empty() ? (fs::path(folder_) / kIndex).string() : map_file_;
  for (const File& file : files_) {
    if (!file.is_listed) continue;
    const Status found = look_up(file.entry.tensor);
    if (found.verdict == Verdict::usage) file_error(map, text("for {}, {}", file.entry.file, found.reason));
    unwrap(found);
  }
}

Result<DeviceDump> read_dump(const std::string& folder, const std::vector<TensorInfo>& wanted,
                             const std::string& map_file, const Limits& limits,
                             const std::vector<TensorInfo>& others) noexcept {
  return guarded([&] {
    DumpFolder files(folder, map_file, limits);
    for (const auto* tensors : {&wanted, &others}) {
      for (const TensorInfo& tensor : *tensors) files.add_name(tensor.name);
    }
    std::set<std::string> seen;
    std::vector<TensorInfo> found;
    for (const TensorInfo& tensor : wanted) {
      if (seen.insert(tensor.name).second && files.claim(tensor.name)) found.push_back(tensor);
    }
    DeviceDump dump{.unmatched = files.unclaimed()};
    for (const TensorInfo& tensor : found) dump.tensors.push_back({tensor.name, files.read(tensor)});
    return dump;
  });
}

}  // namespace qref
