#include "agent/symbols/module_files.h"

#include <fmt/core.h>

#include "share/lib/os/log.h"
#include "share/lib/os/root.h"

namespace memtrace::agent {
namespace {

constexpr std::size_t kMaxSearchedFiles = 20'000;

bool has_lines(const std::unique_ptr<elf::ElfFile>& file) {
  std::uint64_t shift = 0;
  return file && file->debug_info(shift) != nullptr;
}

}  // namespace

ModuleFiles::ModuleFiles(const wire::NameRequest& request, std::vector<container::Image> images)
    : pids_(request.pids().begin(), request.pids().end()), unopened_(std::move(images)) {
  for (const std::string& place : request.search_dirs()) {
    if (std::error_code ignored; fs::is_regular_file(place, ignored) || container::is_built_image(place)) {
      unopened_.push_back({place});
    } else {
      search_dirs_.push_back(place);
    }
  }
}

// Under its own name or its id if possible, but an unstripped copy may have any name.
std::unique_ptr<elf::ElfFile> ModuleFiles::in_search_dirs(const wire::Module& module) const {
  const std::string& id = module.id();
  const std::string name = fs::path(module.path()).filename();
  const std::string stem = name.substr(0, name.find('.'));
  std::unique_ptr<elf::ElfFile> best;
  const auto is_enough = [&](const fs::path& place) {
    if (auto file = elf::ElfFile::open(place, id, search_dirs_)) best = std::move(file);
    return has_lines(best);
  };
  for (const fs::path folder : search_dirs_) {
    if (is_enough(folder / name)) return best;
    if (id.size() > 2 && is_enough(folder / ".build-id" / id.substr(0, 2) / (id.substr(2) + ".debug"))) return best;
    std::error_code error;
    std::size_t seen = 0;
    for (fs::recursive_directory_iterator entry(folder, fs::directory_options::skip_permission_denied, error), end;
         !error && entry != end && ++seen < kMaxSearchedFiles; entry.increment(error)) {
      const bool is_likely =
          entry->path().filename().string().starts_with(stem) || (entry.depth() == 0 && !name.starts_with("lib"));
      if (is_likely && is_enough(entry->path())) return best;
    }
  }
  return best;
}

std::unique_ptr<elf::ElfFile> ModuleFiles::under(const fs::path& root, const wire::Module& module) const {
  std::vector<std::string> debug_dirs = search_dirs_;
  debug_dirs.push_back(root / "usr/lib/debug");
  return elf::ElfFile::open(os::within(root, module.path()), module.id(), debug_dirs);
}

// It is in another mount namespace, or has been replaced. Only root may follow the links in map_files.
std::unique_ptr<elf::ElfFile> ModuleFiles::in_process(int pid, const wire::Module& module) const {
  const fs::path process = fmt::format("/proc/{}", pid);
  if (auto file = under(process / "root", module)) return file;
  std::vector<fs::path> places{process / "exe"};
  for (const std::string& name : os::names_in(process / "map_files")) {
    std::error_code ignored;
    const fs::path link = process / "map_files" / name;
    if (fs::read_symlink(link, ignored).string().ends_with(" (deleted)")) places.push_back(link);
  }
  for (const fs::path& place : places) {
    if (auto file = elf::ElfFile::open(place, module.id(), search_dirs_)) return file;
  }
  return nullptr;
}

std::unique_ptr<elf::ElfFile> ModuleFiles::in_images(const wire::Module& module) {
  for (const container::OpenImage& image : opened_) {
    if (auto file = under(image.root(), module)) return file;
  }
  while (!unopened_.empty()) {
    const container::Image image = unopened_.back();
    unopened_.pop_back();
    try {
      if (auto file = under(opened_.emplace_back(image).root(), module)) return file;
    } catch (const std::exception& error) {
      os::log_debug(error.what());
      an_image_failed_ = true;
    }
  }
  return nullptr;
}

std::unique_ptr<elf::ElfFile> ModuleFiles::find(const wire::Module& module) {
  const fs::path path = module.path();
  if (auto file = in_search_dirs(module)) return file;
  // Our own libraries have other paths in a container.
  for (const fs::path& place : {path, os::installed("lib") / path.filename()}) {
    if (auto file = elf::ElfFile::open(place, module.id(), search_dirs_)) return file;
  }
  for (const int pid : pids_) {
    if (auto file = in_process(pid, module)) return file;
  }
  return path.is_absolute() ? in_images(module) : nullptr;
}

}  // namespace memtrace::agent
