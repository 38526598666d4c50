// A container's image. Its files can be read only through a process that runs in it, so to open it is to start one.
#pragma once

#include "share/lib/os/descriptor.h"
#include "share/lib/os/files.h"
#include "share/lib/os/process.h"

namespace memtrace::container {

struct Image {
  fs::path path;
  fs::path engine{};                 // if empty, the one in PATH
  std::vector<std::string> binds{};  // the engine's options that brought other files into it
  fs::path directory = "/";          // that those are relative to
};

// A SIF file, or a folder that the engine has made.
bool is_built_image(const fs::path& path);
// Also a bare root, as a folder or a squashfs file.
bool is_image(const fs::path& path);

std::optional<fs::path> find_engine();

// For the symbolizer, which may be asked once the container has gone.
void note_image(const Image& image, const fs::path& job_folder);
std::vector<Image> noted_images(const fs::path& job_folder);

class OpenImage {
 public:
  // Throws UserError, with what the engine said.
  explicit OpenImage(const Image& image);
  OpenImage(const OpenImage&) = delete;
  OpenImage& operator=(const OpenImage&) = delete;
  ~OpenImage();

  [[nodiscard]] const fs::path& root() const { return root_; }

 private:
  os::Descriptor shell_;
  std::optional<os::Child> engine_;
  fs::path root_;
};

}  // namespace memtrace::container
