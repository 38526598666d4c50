#include "agent/survey/surveyor.h"

#include "share/lib/os/clock.h"
#include "share/lib/text/rank_list.h"

namespace memtrace::agent {
namespace {

constexpr std::size_t kMostArrays = 128;
constexpr std::size_t kMostSampleReads = 512;
// A pointer may be stored only once its block has been filled, so the last search comes much later, or when asked for.
constexpr int kEarlySearchesForName = 2;
constexpr double kLastSearchLater = 8;
// So that readings are not kept waiting, nor the agent woken for nothing.
constexpr double kLongestHashingS = 0.01;
constexpr double kHashingRestS = 0.02;

// Sorted. A device's pages, and a pool's blocks, are left alone.
std::vector<PlacedBlock> own_blocks(ProcessWatch& process) {
  if (process.ledger() == nullptr) return {};
  std::vector<PlacedBlock> blocks = process.ledger()->large_blocks(process.record().usage);
  std::erase_if(blocks, [](const PlacedBlock& block) {
    return block.stack == kRootFrame || block.end - block.start < kLeastArrayBytes ||
           (block.kind != MemoryKind::heap && block.kind != MemoryKind::mapped);
  });
  std::ranges::sort(blocks, {}, &PlacedBlock::start);
  return blocks;
}

bool is_among(const PlacedArray& array, const std::vector<PlacedBlock>& blocks) {
  return array.row.is_static() || std::ranges::all_of(array.blocks, [&](Extent extent) {
           const auto block = std::ranges::lower_bound(blocks, extent.start, {}, &PlacedBlock::start);
           return block != blocks.end() && Extent{block->start, block->end} == extent &&
                  block->stack == array.row.stack;
         });
}

}  // namespace

double Surveyor::work(double now_s) {
  ProcessWatch* process = watch_.watch_of(watch_.record().facts.main_process);
  if (process == nullptr || !process->status().memory || watch_.is_paused() ||
      launch_.job().mode() == name_of(Mode::system))
    return INFINITY;
  if (followed_.id != process->id()) followed_ = {process->id()};
  const double age_s = now_s - process->facts().start_s;
  const bool is_due =
      followed_.pace.is_due(process->status().memory->anonymous, age_s, os::unix_time_s()) || followed_.is_asked;
  if (is_due || has_hashing_to_do(age_s)) {
    const double began_s = os::thread_cpu_s();
    is_due ? survey(*process, age_s) : hash_a_while(*process, age_s);
    followed_.row.cpu_s += os::thread_cpu_s() - began_s;
    process->record().tables.arrays = followed_.book.rows();
    process->record().tables.survey = {followed_.row};
  }
  return has_hashing_to_do(age_s) ? now_s + kHashingRestS : process->facts().start_s + followed_.pace.next_s();
}

void Surveyor::survey_now(double now_s) {
  followed_.is_asked = true;
  work(now_s);
  followed_.is_asked = false;
}

void Surveyor::survey(ProcessWatch& process, double age_s) {
  const double began_s = os::thread_cpu_s();
  const PrivatePages pages(process.probe());
  std::vector<PlacedArray> arrays = find_arrays(process, pages, age_s);
  const std::size_t most = std::min(kMostArrays, process.record().budget.stacks / 4);
  arrays.resize(std::min(arrays.size(), most));
  if (compares()) sample(pages, arrays);
  const NumaNodes nodes = place(process, arrays);

  // What was read of a block that has gone meanwhile is not its contents.
  const std::vector<PlacedBlock> blocks = arrays.empty() ? std::vector<PlacedBlock>() : own_blocks(process);
  std::erase_if(arrays, [&](const PlacedArray& array) { return !is_among(array, blocks); });
  if (!process.probe().status().memory) return;
  ++followed_.row.count;
  followed_.row.problem = pages.is_forbidden() && !arrays.empty()
                              ? "the kernel does not let its memory be read: see kernel.yama.ptrace_scope"
                              : "";
  followed_.book.update(std::move(arrays), most);
  followed_.pace.record(os::thread_cpu_s() - began_s);
  if (!nodes.empty()) place_whole(process, nodes, age_s);
}

std::vector<PlacedArray> Surveyor::find_arrays(ProcessWatch& process, const PrivatePages& pages, double age_s) {
  Variables& variables = followed_.variables;
  const std::vector<PlacedBlock> blocks = own_blocks(process);
  std::vector<std::string> names = variables.names_of(pages, blocks);
  std::set<UsageKey> nameless;
  for (std::size_t index = 0; index < blocks.size() && !pages.is_forbidden(); ++index) {
    if (!names[index].empty()) continue;
    const auto [count, last_s] = followed_.searches[key_of(blocks[index])];
    if (count < kEarlySearchesForName || followed_.is_asked ||
        (count == kEarlySearchesForName && age_s >= kLastSearchLater * last_s))
      nameless.insert(key_of(blocks[index]));
  }
  const bool wants_statics = compares() || machine_.has_several_nodes();
  // Libraries are mostly loaded early.
  if (!nameless.empty() || (wants_statics && age_s >= 8 * followed_.modules_found_s)) {
    variables.find_modules(process.probe(), process.facts().pid);
    followed_.modules_found_s = age_s;
  }
  if (!nameless.empty()) {
    for (const UsageKey& key : nameless) followed_.searches[key] = {followed_.searches[key].first + 1, age_s};
    variables.find_pointers(pages, blocks);
    names = variables.names_of(pages, blocks);
  }
  return arrays_of(blocks, names, variables.large());
}

void Surveyor::sample(const PrivatePages& pages, std::vector<PlacedArray>& arrays) {
  std::size_t reads_left = kMostSampleReads;
  for (PlacedArray& array : arrays) {
    const std::size_t reads = sample_parts(array.blocks.size());
    if (reads > reads_left) continue;
    reads_left -= reads;
    const auto found = sample_of(pages, array.blocks);
    if (!found) continue;
    array.row.sample_hash = found->hash;
    array.row.sampled = found->bytes;
    array.is_on_board = board_.post(found->hash, array.row.size);
  }
}

NumaNodes Surveyor::place(const ProcessWatch& process, std::vector<PlacedArray>& arrays) {
  if (!machine_.has_several_nodes()) return {};
  NumaNodes nodes = machine_.nodes_of(working_cores(process.probe()));
  for (PlacedArray& array : arrays) {
    const auto found = nodes.empty() ? std::nullopt : placement_of(process.facts().pid, array.blocks, nodes);
    if (found) std::tie(array.row.local, array.row.remote) = std::tie(found->local, found->remote);
  }
  return nodes;
}

// The kernel walks all pages for it, as for PSS. So it is read near the peak only: at a much higher one, or much later.
void Surveyor::place_whole(const ProcessWatch& process, const NumaNodes& nodes, double age_s) {
  const Bytes rss = process.status().memory.value_or(proc::MemoryStatus()).rss;
  const Bytes before = followed_.placed_rss;
  const bool has_changed = rss > before + before / 10 || age_s > 2 * followed_.placed_s;
  const bool is_due =
      followed_.is_asked || rss > before + before / 2 || (has_changed && for_placing_.left_s(age_s) > 0);
  if (!is_due || rss < before / 10 * 9) return;
  const double began_s = os::thread_cpu_s();
  if (const auto found = parse_placement(process.probe().read("numa_maps"), nodes)) {
    followed_.row.numa_nodes = text::format_rank_list({nodes.begin(), nodes.end()});
    std::tie(followed_.row.local, followed_.row.remote) = std::tie(found->local, found->remote);
  }
  followed_.placed_rss = std::max(before, rss);
  followed_.placed_s = age_s;
  for_placing_.spent_s += os::thread_cpu_s() - began_s;
}

bool Surveyor::has_hashing_to_do(double age_s) {
  std::optional<Hashing>& hashing = followed_.hashing;
  if (for_hashing_.left_s(age_s) < kLongestHashingS) return false;
  const double for_zeros_s = for_zeros_.left_s(age_s);
  if (hashing &&
      (followed_.book.find(hashing->array) == nullptr || (hashing->array.row.sample_hash == 0 && for_zeros_s < 0)))
    hashing.reset();
  if (const PlacedArray* next =
          hashing ? nullptr : followed_.book.next_to_hash(age_s, for_zeros_s > for_zeros_.credit_s / 2))
    hashing = Hashing{*next, WholeHash(next->blocks)};
  return hashing.has_value();
}

void Surveyor::hash_a_while(ProcessWatch& process, double age_s) {
  const double began_s = os::thread_cpu_s();
  const PrivatePages pages(process.probe());
  std::optional<Hashing>& hashing = followed_.hashing;
  while (os::thread_cpu_s() < began_s + kLongestHashingS && has_hashing_to_do(age_s) && hashing) {
    const double step_began_s = os::thread_cpu_s();
    hashing->whole.step(pages);
    if (hashing->array.row.sample_hash == 0) for_zeros_.spent_s += os::thread_cpu_s() - step_began_s;
    if (!hashing->whole.is_over()) continue;
    // It may have changed or gone since its last survey.
    const auto now = sample_of(pages, hashing->array.blocks);
    PlacedArray& array = *followed_.book.find(hashing->array);
    array.is_steady = now && now->hash == array.row.sample_hash && is_among(array, own_blocks(process));
    if (array.is_steady) std::tie(array.row.whole_hash, array.hashed_s) = std::pair(hashing->whole.hash(), age_s);
    hashing.reset();
  }
  for_hashing_.spent_s += os::thread_cpu_s() - began_s;
}

}  // namespace memtrace::agent
