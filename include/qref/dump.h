// Folders of tensor files: qref's own dumps, and a device's.
#pragma once

#include <string>
#include <vector>

#include "qref/files.h"
#include "qref/interpreter.h"
#include "qref/model.h"

namespace qref {

enum class DumpFormat {
  npy,
  raw,  ///< .bin: the elements as they are in memory, little-endian.
  hex,  ///< .hex: one element on each line, for Verilog's $readmemh.
};

struct DumpOptions {
  DumpFormat format = DumpFormat::npy;
  /// If set, the tensors that this file lists are written under its names and in its layouts, and no others.
  std::string map_file;
};

/// Adds a file for each tensor, such as those of Interpreter::kept(), and index.json, which describes them.
QREF_API Status write_dump(const Model& model, const std::vector<NamedTensor>& tensors, const std::string& folder,
                           const DumpOptions& options, OutputFiles& files) noexcept;

struct DeviceDump {
  std::vector<NamedTensor> tensors;    ///< In the order of `wanted`. A .npy or TensorProto keeps its own type.
  std::vector<std::string> unmatched;  ///< Files, relative to the folder, that are none of them.
};

/// Reads those files of a folder that are one of the `wanted` tensors, whose types and shapes say how raw bytes and
/// text are to be read. A file whose form or tensor is in doubt is an error, and so is one that the map lists and the
/// folder lacks. If `map_file` is empty, the folder's index.json describes the files that are there. Give the model's
/// `others`, so that no file of theirs is taken for a wanted tensor with a similar name.
QREF_API Result<DeviceDump> read_dump(const std::string& folder, const std::vector<TensorInfo>& wanted,
                                      const std::string& map_file = {}, const Limits& limits = {},
                                      const std::vector<TensorInfo>& others = {}) noexcept;

/// Reads a tensor from any file that a dump may hold: .npy, TensorProto, raw bytes, hex or decimal text. The last three
/// take their type and shape from `wanted`. Of a .npz or safetensors archive it reads the entry with `wanted`'s name,
/// or the one that follows a colon, as in "data.npz:image".
QREF_API Result<Tensor> read_tensor_for(const std::string& path, const TensorInfo& wanted,
                                        const Limits& limits = {}) noexcept;

/// The file that such a path names: all of it, less any colon and entry.
QREF_API std::string file_of_tensor(const std::string& path);

/// Reads all that a folder, or a .npz or safetensors archive, holds of the model's inputs and replaceable constants,
/// but for those named in `except`. It is an error if it holds none at all.
QREF_API Result<DeviceDump> read_inputs(const std::string& path, const Model& model,
                                        const std::vector<std::string>& except = {}) noexcept;

}  // namespace qref
