// qref_hashes               prints the hash of each workload: this makes hashes.txt
// qref_hashes --check       compares them with hashes.txt, on the plain kernels and on every target of this host
// qref_hashes MODEL...      prints the hash of each of these models, with seeded inputs
#include <iostream>

#include "workloads.h"

namespace qref::same_bits {
namespace {

int print(const Workloads& workloads) {
  for (const Workload& workload : workloads) std::cout << workload.name << ' ' << hash_of(workload.run({})) << '\n';
  return 0;
}

int check(const Workloads& workloads) {
  std::map<std::string, std::string> pinned = pinned_hashes();
  std::vector<std::string> targets = kernel_targets();
  targets.emplace_back("plain");
  int status = 0;
  for (const std::string& target : targets) {
    std::size_t agreeing = 0;
    for (const auto& [name, run] : workloads) {
      const std::string hash = hash_of(run({.kernels = target}));
      if (hash == pinned[name]) {
        ++agreeing;
      } else {
        std::cout << name << " gives " << hash << " on " << target << ", expected " << pinned[name] << '\n';
        status = 1;
      }
    }
    std::cout << target << ": " << agreeing << " of " << workloads.size() << " hashes are as pinned\n";
  }
  return status;
}

}  // namespace
}  // namespace qref::same_bits

int main(int argc, char** argv) {
  using namespace qref::same_bits;
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  if (arguments.empty()) return print(all_workloads());
  if (arguments[0] == "--check") return check(all_workloads());
  Workloads files;
  for (const std::string& path : arguments) files.push_back(model_file(path, path));
  return print(files);
}
