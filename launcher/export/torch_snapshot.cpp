// One process's tensors, as PyTorch's memory viewer reads them. We keep totals by stack and no events, so a block here
// is what one stack gained between two moments. Its address is made up, and it has a segment to itself.
#include <algorithm>
#include <cmath>
#include <utility>

#include "aggregator/analysis/overview/resample.h"
#include "launcher/export/exports.h"
#include "launcher/export/pickle.h"
#include "share/lib/text/units.h"
#include "share/lib/text/user_error.h"

namespace memtrace::cli {
namespace {

constexpr std::size_t kMoments = 64;
constexpr std::int64_t kMostDevices = 128;
constexpr std::int64_t kFirstAddress = std::int64_t{1} << 32;

struct Block {
  std::size_t stack;  // among the device's
  std::int64_t address;
  Bytes size;
};

struct Event {
  bool is_free;
  Block block;
  double time_s;
};

struct Device {
  std::string_view space;  // empty for the CPU
  std::vector<const Usage*> stacks;
  std::vector<Event> events;
  std::vector<std::vector<Block>> live;  // of each stack, the oldest first
};

std::int64_t index_in(std::string_view space) {
  return std::clamp<std::int64_t>(text::to_integer(space.substr(space.rfind(':') + 1)).value_or(0), 0, kMostDevices);
}

class Snapshot {
 public:
  Snapshot(const Export& from, Sink& sink) : from_(from), job_(from.report.job), pickle_(sink) {}

  void write() {
    choose_process();
    for (Device& device : devices_) replay(device);
    pickle_.put_dict([&] {
      pickle_.put("segments");
      pickle_.put_list([&] {
        for (std::size_t index = 0; index < devices_.size(); ++index) put_segments(index);
      });
      pickle_.put("device_traces");
      pickle_.put_list([&] {
        for (const Device& device : devices_) pickle_.put_list([&] { put_trace(device); });
      });
    });
    pickle_.finish();
  }

 private:
  // Null unless they are tensors.
  std::optional<std::string_view> space_of(const Usage& usage) {
    if (usage.allocations <= 0 || (usage.kind != MemoryKind::pool && usage.kind != MemoryKind::heap))
      return std::nullopt;
    const auto [entry, is_new] = spaces_.try_emplace(key_of(usage));
    if (!is_new) return entry->second;
    const analysis::NamedStack stack = analysis::name_stack(job_, usage.stack);
    const auto makes_tensors = [](const analysis::NamedFrame& frame) { return frame.function == "c10::alloc_cpu"; };
    if (stack.named.framework == analysis::kTorchComponent || std::ranges::any_of(stack.frames, makes_tensors))
      entry->second = stack.named.space;
    return entry->second;
  }

  // The one with most. Its devices keep their numbers, and the CPU comes after them.
  void choose_process() {
    Bytes most = 0;
    for (const auto& [number, rank] : job_.ranks) {
      for (const auto& [id, process] : rank.processes) {
        Bytes held = 0;
        for (const Usage& usage : process.usage) held += space_of(usage) ? usage.at_peak + 1 : 0;
        if (held > most) std::tie(most, process_) = std::pair(held, &process);
      }
    }
    if (process_ == nullptr)
      throw UserError("the job has no tensors of PyTorch's", "choose another --format, such as perfetto or pprof");
    Device cpu;
    for (const Usage& usage : process_->usage) {
      const auto space = space_of(usage);
      if (!space) continue;
      if (!space->empty()) devices_.resize(std::max<std::size_t>(devices_.size(), index_in(*space) + 1));
      Device& device = space->empty() ? cpu : devices_[index_in(*space)];
      device.space = *space;
      device.stacks.push_back(&usage);
    }
    if (!cpu.stacks.empty()) devices_.push_back(std::move(cpu));
  }

  void move_to(Device& device, double time_s, const std::function<Bytes(const Usage&)>& level_of) {
    std::vector<Bytes> missing(device.stacks.size());
    for (std::size_t stack = 0; stack < missing.size(); ++stack) {
      missing[stack] = level_of(*device.stacks[stack]);
      std::vector<Block>& blocks = device.live[stack];
      for (const Block& block : blocks) missing[stack] -= block.size;
      for (; missing[stack] < 0 && !blocks.empty(); blocks.pop_back()) {
        missing[stack] += blocks.back().size;
        device.events.push_back({true, blocks.back(), time_s});
      }
    }
    for (std::size_t stack = 0; stack < missing.size(); ++stack) {
      if (missing[stack] <= 0) continue;
      device.events.push_back({false, device.live[stack].emplace_back(new_block(stack, missing[stack])), time_s});
    }
  }

  Block new_block(std::size_t stack, Bytes size) {
    return {stack, std::exchange(next_address_, next_address_ + size), size};
  }

  void replay(Device& device) {
    if (device.stacks.empty()) return;
    device.live.resize(device.stacks.size());
    const ProcessFacts& facts = process_->facts;
    const double peak_s = facts.peaks[index_of(device.stacks.front()->kind)].at_s;
    const auto move_between = [&](double from_s, double to_s, bool is_past_peak) {
      const double step_s = std::max(facts.end_s - facts.start_s, 1e-3) / kMoments;
      for (int step = 1; from_s + step * step_s < to_s && step <= static_cast<int>(kMoments); ++step) {
        const double time_s = from_s + step * step_s;
        // The least around that time, as the most of each may never have been held together.
        move_to(device, time_s, [&](const Usage& usage) {
          const auto series = process_->series.find({Subject::stack, usage.kind, usage.stack});
          if (series != process_->series.end()) return analysis::sample_at(series->second, time_s).min;
          return is_past_peak ? std::min(usage.at_peak, usage.live) : 0;
        });
      }
    };
    move_between(facts.start_s, peak_s, false);
    move_to(device, peak_s, &Usage::at_peak);
    if (!from_.at_end) return;
    move_between(peak_s, facts.end_s, true);
    move_to(device, facts.end_s, &Usage::live);
  }

  // Python's frames if it has any, as in PyTorch's own snapshots. Its regions are the outermost.
  void put_frames(const Usage& usage) {
    pickle_.put("frames");
    pickle_.put_once(frame_lists_.try_emplace(usage.stack, frame_lists_.size()).first->second, [&] {
      std::vector<analysis::NamedFrame> frames = analysis::name_stack(job_, usage.stack).frames;
      analysis::prefer_python_frames(frames);
      const std::vector<std::string_view> regions = analysis::region_of(job_, usage.stack);
      for (std::size_t depth = regions.size(); depth-- > 0;) frames.push_back({regions[depth], "(region)", 0, {}});
      pickle_.put_list([&] {
        for (const analysis::NamedFrame& frame : frames) {
          pickle_.put_dict([&] {
            pickle_.put("filename", plain_text(frame.file.empty() ? frame.module() : frame.file));
            pickle_.put("line", frame.line);
            pickle_.put("name", plain_text(frame.label()));
          });
        }
      });
    });
  }

  // Without a stack, it is the part of the cache that no tensor has.
  void put_segment(std::size_t device, const Block& block, const Usage* stack) {
    const Bytes allocated = stack == nullptr ? 0 : block.size;
    pickle_.put_dict([&] {
      pickle_.put("device", static_cast<std::int64_t>(device));
      pickle_.put("address", block.address);
      pickle_.put("total_size", block.size);
      for (const char* key : {"allocated_size", "active_size", "requested_size"}) pickle_.put(key, allocated);
      pickle_.put("stream", std::int64_t{0});
      pickle_.put("segment_type", "large");
      pickle_.put("blocks");
      pickle_.put_list([&] {
        pickle_.put_dict([&] {
          pickle_.put("address", block.address);
          pickle_.put("size", block.size);
          pickle_.put("requested_size", block.size);
          pickle_.put("state", stack == nullptr ? "inactive" : "active_allocated");
          if (stack != nullptr) put_frames(*stack);
        });
      });
    });
  }

  void put_segments(std::size_t index) {
    const Device& device = devices_[index];
    Bytes unused = 0;
    for (const FrameworkCache& cache : process_->tables.framework_caches) {
      if (cache.space == device.space) unused = from_.at_end ? cache.reserved : cache.peak_reserved;
    }
    for (const std::vector<Block>& blocks : device.live) {
      for (const Block& block : blocks) {
        put_segment(index, block, device.stacks[block.stack]);
        unused -= block.size;
      }
    }
    if (unused > 0) put_segment(index, new_block(0, unused), nullptr);
  }

  void put_trace(const Device& device) {
    using Actions = std::vector<const char*>;
    for (const Event& event : device.events) {
      for (const char* action : event.is_free ? Actions{"free_requested", "free_completed", "segment_free"}
                                              : Actions{"segment_alloc", "alloc"}) {
        pickle_.put_dict([&] {
          pickle_.put("action", action);
          pickle_.put("addr", event.block.address);
          pickle_.put("size", event.block.size);
          pickle_.put("stream", std::int64_t{0});
          pickle_.put("time_us", static_cast<std::int64_t>((job_.facts.started_unix_s + event.time_s) * 1e6));
          put_frames(*device.stacks[event.block.stack]);
        });
      }
    }
  }

  const Export& from_;
  const Job& job_;
  Pickle pickle_;
  const Process* process_ = nullptr;
  std::vector<Device> devices_;
  std::map<UsageKey, std::optional<std::string_view>> spaces_;
  std::map<FrameId, std::uint32_t> frame_lists_;
  std::int64_t next_address_ = kFirstAddress;
};

}  // namespace

void write_torch_snapshot(const Export& from, Sink& sink) { Snapshot(from, sink).write(); }

}  // namespace memtrace::cli
