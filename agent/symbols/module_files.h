// Finds the file of a module: where the user says, where it was, under its process's root, or in its container's image.
#pragma once

#include <list>

#include "share/lib/container/image.h"
#include "share/lib/elf/elf_file.h"
#include "share/lib/protocol/wire.pb.h"

namespace memtrace::agent {

class ModuleFiles {
 public:
  // A search folder of the request may be an image too.
  ModuleFiles(const wire::NameRequest& request, std::vector<container::Image> images);

  // Null if no file has its id. It may be read for as long as this lives.
  std::unique_ptr<elf::ElfFile> find(const wire::Module& module);
  // The likely reason for that.
  [[nodiscard]] const char* why_not_found() const {
    return an_image_failed_ ? "its image did not open" : "deleted or rebuilt";
  }

 private:
  [[nodiscard]] std::unique_ptr<elf::ElfFile> in_search_dirs(const wire::Module& module) const;
  [[nodiscard]] std::unique_ptr<elf::ElfFile> under(const fs::path& root, const wire::Module& module) const;
  [[nodiscard]] std::unique_ptr<elf::ElfFile> in_process(int pid, const wire::Module& module) const;
  std::unique_ptr<elf::ElfFile> in_images(const wire::Module& module);

  std::vector<int> pids_;
  std::vector<std::string> search_dirs_;
  std::vector<container::Image> unopened_;
  std::list<container::OpenImage> opened_;
  bool an_image_failed_ = false;
};

}  // namespace memtrace::agent
