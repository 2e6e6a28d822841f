// Each thread remembers the headers that it parsed last, so that loading a file's arrays one call at a time takes
// linear time. Only headers are kept: no file stays open, and an array's elements are always read anew.
#pragma once

#include <algorithm>
#include <chrono>
#include <list>
#include <memory>
#include <pleat/io/file.hpp>
#include <string>

namespace pleat::PLEAT_DETAIL {

/// `Header` is made from a `File`, and its `size()` counts its arrays.
template <class Header>
class HeaderCache {
 public:
  /// Whether this thread's cache is gone, as it is by the time that static objects are destroyed.
  static inline thread_local bool destroyed = false;

  ~HeaderCache() { destroyed = true; }

  std::shared_ptr<Header> get(const FilePath& path, const File& file) {
    const FileStamp::Time now = std::chrono::system_clock::now();
    const FileStamp stamp = file.stamp();
    // A file server's clock may be ahead of ours, but a stamp is at least as old as our first sight of it.
    FileStamp::Time stamped = std::min(stamp.changed, now);
    const auto old =
        std::find_if(entries_.begin(), entries_.end(), [&](const Entry& entry) { return entry.path == path.native(); });
    if (old != entries_.end()) {
      entries_.splice(entries_.begin(), entries_, old);
      if (old->stamp == stamp && old->parsed > old->stamped + clock_tick(stamp)) return old->header;
      if (old->stamp == stamp) stamped = old->stamped;
      entries_.pop_front();
    }
    entries_.push_front({path.native(), stamp, stamped, now, std::make_shared<Header>(file)});
    forget_oldest();
    return entries_.front().header;
  }

 private:
  struct Entry {
    std::string path;
    FileStamp stamp;
    FileStamp::Time stamped;
    FileStamp::Time parsed;
    std::shared_ptr<Header> header;
  };

  /// Two writes within one tick of the file system's clock leave the same stamp. So, as in Git's index, a header is
  /// trusted only if it was read a whole tick after the stamp was made. A tick is at most 10 ms, doubled here to be
  /// safe, unless the file system keeps only seconds, or pairs of them.
  static std::chrono::milliseconds clock_tick(const FileStamp& stamp) {
    const bool whole_seconds = stamp.changed == std::chrono::floor<std::chrono::seconds>(stamp.changed);
    return std::chrono::milliseconds(whole_seconds ? 2020 : 20);
  }

  /// There is room for every shard of the largest models, at some tens of megabytes.
  void forget_oldest() {
    constexpr size_t fewest_files = 4;
    constexpr size_t most_files = 256;
    constexpr size_t most_arrays = 200'000;
    size_t arrays = 0;
    for (const Entry& entry : entries_) arrays += entry.header->size();
    while (entries_.size() > (arrays > most_arrays ? fewest_files : most_files)) {
      arrays -= entries_.back().header->size();
      entries_.pop_back();
    }
  }

  std::list<Entry> entries_;  // The one that was used last comes first.
};

/// The header of `file`, which was just opened at `path`.
template <class Header>
std::shared_ptr<Header> cached_header(const FilePath& path, const File& file) {
  if (HeaderCache<Header>::destroyed) return std::make_shared<Header>(file);
  thread_local HeaderCache<Header> cache;
  return cache.get(path, file);
}

}  // namespace pleat::PLEAT_DETAIL
