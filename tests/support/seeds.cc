#include "support/seeds.h"

#include <cstdlib>
#include <fstream>

#include "qref/files.h"
#include "tensor/error.h"

namespace qref::test {

void save_seed(std::string_view model, const std::map<std::string, Tensor>& inputs, const std::string& arithmetic) {
  const char* folder = std::getenv("QREF_SEEDS");
  if (folder == nullptr) return;
  std::string seed = text("{}{}{}\n", model, kBindingsMark, arithmetic);
  for (const auto& [name, value] : inputs) {
    seed += text("{}\t{}\t{}\t{}\n", name, value.type(), value.shape(), to_literal(value));
  }
  std::ofstream(text("{}/{:016x}", folder, std::hash<std::string>()(seed)), std::ios::binary) << seed;
}

}  // namespace qref::test
