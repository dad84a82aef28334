#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <memory>
#include <system_error>

#include "io/files.h"
#include "qref/files.h"
#include "tensor/boundary.h"
#include "tensor/error.h"
#include "tensor/words.h"

namespace qref {
namespace {

namespace fs = std::filesystem;

constexpr const char* kStandardOutput = "/dev/stdout";

[[noreturn]] void cannot_write(const std::string& path, std::error_code why = {errno, std::generic_category()}) {
  file_error(path, "cannot be written: " + why.message());
}

void write_and_flush(std::FILE* file, std::string_view bytes, const std::string& path) {
  const bool written = bytes.empty() || std::fwrite(bytes.data(), 1, bytes.size(), file) == bytes.size();
  if (!written || std::fflush(file) != 0) cannot_write(path);
}

void write_and_close(std::FILE* file, std::string_view bytes, const std::string& path) {
  if (file == nullptr) cannot_write(path);
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> owner(file, std::fclose);
  write_and_flush(file, bytes, path);
  if (std::fclose(owner.release()) != 0) cannot_write(path);
}

// These lead to whatever the shell has opened, perhaps a log that is appended to, which must not be replaced.
bool names_a_descriptor(const std::string& path) {
  return path == kStandardOutput || path == "/dev/stderr" || path.starts_with("/dev/fd/");
}

bool is_read_only(fs::file_status file) {
  constexpr fs::perms kAnyWrite = fs::perms::owner_write | fs::perms::group_write | fs::perms::others_write;
  return fs::exists(file) && (file.permissions() & kAnyWrite) == fs::perms::none;
}

// The device and inode, which are the same by whatever name a file is reached.
std::optional<std::pair<std::uint64_t, std::uint64_t>> identity_of(const std::string& path) {
  struct stat file {};
  if (stat(path.c_str(), &file) != 0) return std::nullopt;
  return {{file.st_dev, file.st_ino}};
}

bool holds(const std::string& path, std::string_view bytes) {
  if (std::error_code error; fs::file_size(path, error) != bytes.size()) return false;
  std::ifstream file(path, std::ios::binary);
  return std::equal(bytes.begin(), bytes.end(), std::istreambuf_iterator<char>(file), std::istreambuf_iterator<char>());
}

// FNV-1a, which unlike std::hash is the same everywhere.
std::uint64_t hash_of(std::string_view bytes) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const char byte : bytes) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
  return hash;
}

}  // namespace

std::string file_name_for(std::string_view tensor_name) {
  constexpr std::size_t kLongest = 240;  // Leaves room for an extension in 255 bytes.
  std::string name;
  for (const char c : tensor_name) {
    const bool plain = is_alphanumeric(c) || c == '_' || c == '-' || c == '.';
    name += plain ? std::string(1, c) : text("%{:02X}", static_cast<unsigned char>(c));
  }
  return name.size() <= kLongest ? name : text("{}~{:016x}", name.substr(0, kLongest - 17), hash_of(tensor_name));
}

std::string data_file_path(const std::string& model_path, const std::string& name) {
  return fs::path(model_path).replace_filename(name).string();
}

OutputFiles::~OutputFiles() {
  for (const Pending& file : pending_) {
    if (!file.temporary.empty()) std::remove(file.temporary.c_str());
  }
  for (auto folder = new_folders_.rbegin(); folder != new_folders_.rend(); ++folder) std::remove(folder->c_str());
}

std::vector<std::string> OutputFiles::leftovers() const {
  std::vector<std::string> paths;
  for (const Pending& file : pending_) {
    if (!file.temporary.empty()) paths.push_back(file.temporary);
  }
  paths.insert(paths.end(), new_folders_.rbegin(), new_folders_.rend());
  return paths;
}

void OutputFiles::protect(const std::string& path) {
  const std::string source = path == "-" ? "/dev/stdin" : path;
  if (const auto identity = identity_of(source)) protected_.emplace(*identity, source);
}

void OutputFiles::make_folders(const std::string& folder) {
  std::error_code error;
  if (folder.empty() || fs::exists(folder, error)) return;
  make_folders(fs::path(folder).parent_path().string());
  if (fs::create_directory(folder, error)) new_folders_.push_back(folder);
  if (error) cannot_write(folder, error);
}

Status OutputFiles::add(const std::string& path, std::string_view bytes) noexcept {
  if (path == "-") return add(kStandardOutput, bytes);
  return guarded([&] {
    std::error_code error;
    const fs::file_status existing = fs::status(path, error);
    if (path.empty()) usage_error("an output file has no name");
    if (fs::is_directory(existing)) file_error(path, "is a folder, expected a file name");
    if (fs::is_other(existing)) return pending_.push_back({path, "", std::string(bytes)});
    if (const auto identity = identity_of(path); identity && protected_.contains(*identity))
      file_error(path, text("would overwrite {}, which this command reads", protected_.at(*identity)));
    if (names_a_descriptor(path)) return pending_.push_back({path, "", std::string(bytes)});
    if (is_read_only(existing)) file_error(path, "is read-only, so it is not replaced");

    // Renaming onto a link would replace the link, not the file that it leads to.
    const fs::path target = fs::weakly_canonical(fs::absolute(path), error);
    if (error) cannot_write(path, error);
    make_folders(target.parent_path().string());

    // The name depends on the target alone, so a clash with one of ours means that the target is asked for twice.
    std::FILE* file = nullptr;
    std::string temporary;
    for (int attempt = 0; file == nullptr; ++attempt) {
      temporary = (target.parent_path() / text(".qref-{:016x}-{}", hash_of(target.string()), attempt)).string();
      file = std::fopen(temporary.c_str(), "wbx");
      if (file == nullptr && errno != EEXIST) cannot_write(path);
      for (std::size_t k = 0; file == nullptr && k < pending_.size(); ++k) {
        if (pending_[k].temporary == temporary) file_error(path, "is to be written twice");
      }
    }
    pending_.push_back({target.string(), temporary, ""});
    write_and_close(file, bytes, path);
    if (!fs::exists(existing)) return;
    fs::permissions(temporary, existing.permissions(), error);
    if (!holds(path, bytes)) changed_.push_back(path);
  });
}

Status OutputFiles::append(const std::string& path, std::string_view bytes) noexcept {
  if (path == "-") return append(kStandardOutput, bytes);
  return guarded([&] {
    std::error_code error;
    const std::string target = fs::weakly_canonical(fs::absolute(path), error).string();
    const auto file = std::ranges::find_if(
        pending_, [&](const Pending& each) { return each.path == (each.temporary.empty() ? path : target); });
    if (file == pending_.end()) file_error(path, "has not been added, so nothing can be appended to it");
    if (file->temporary.empty()) {
      file->bytes += bytes;
      return;
    }
    write_and_close(std::fopen(file->temporary.c_str(), "ab"), bytes, path);
    if (fs::exists(target, error) && std::ranges::count(changed_, path) == 0) changed_.push_back(path);
  });
}

Status OutputFiles::write_streams() noexcept {
  return guarded([&] {
    for (const Pending& file : pending_) {
      if (file.path == kStandardOutput) {
        write_and_flush(stdout, file.bytes, file.path);
      } else if (file.temporary.empty()) {
        write_and_close(std::fopen(file.path.c_str(), "ab"), file.bytes, file.path);
      }
    }
    std::erase_if(pending_, [](const Pending& file) { return file.temporary.empty(); });
  });
}

Status OutputFiles::commit() noexcept {
  return guarded([&] {
    unwrap(write_streams());
    for (const Pending& file : pending_) {
      if (std::rename(file.temporary.c_str(), file.path.c_str()) != 0) cannot_write(file.path);
    }
    pending_.clear();
    changed_.clear();
    new_folders_.clear();
  });
}

}  // namespace qref
