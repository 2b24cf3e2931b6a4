#include "engine/lane.h"

#include <algorithm>

#include "core/interrupt.h"

namespace speechtok {
namespace {

/// Another program may have held the memory only briefly. If it is still short, this costs one batch in so many.
constexpr int64_t kBatchesBeforeGrowing = 64;

}  // namespace

void Lane::run() {
  while (!stopping_) {
    if (jobs_.empty() && !take_job(/*wait=*/true)) continue;
    // Plan the batch only once it is this lane's turn, so that it includes all that was read while waiting.
    auto turn = replica_.take_turn();
    Plan batch = plan();
    if (!batch.entries.empty()) execute(batch, std::move(turn));
    std::erase_if(jobs_, [](const auto& job) { return job->chunks_left() == 0; });
  }
}

bool Lane::take_job(bool wait) {
  auto next = next_job_(wait);
  if (!next) return false;
  jobs_.push_back(std::move(next));
  return true;
}

// Chunks in order of arrival, until the next would not fit. It never waits to fill a batch: while one runs, the readers
// get ahead, so only the first of a corpus is small.
Lane::Plan Lane::plan() {
  Plan batch;
  for (size_t index = 0; batch.frames < batch_frames_; ++index) {
    if (index == jobs_.size() && !take_job(/*wait=*/false)) break;
    Job& job = *jobs_[index];
    if (job.cancelled()) {
      job.fail({"ABORTED", "The work was aborted."});
      continue;
    }
    if (job.runs_alone && batch.chunks > 0) break;
    int64_t taken = 0;
    for (; taken < job.chunks_left(); ++taken, ++batch.chunks) {
      if (batch.chunks > 0 && batch.frames + job.frames_in_chunk(taken) > batch_frames_) break;
      batch.frames += job.frames_in_chunk(taken);
    }
    if (taken > 0) batch.entries.push_back({&job, taken, {}, {}});
    if (taken < job.chunks_left() || job.runs_alone) break;
  }
  return batch;
}

void Lane::execute(Plan& batch, std::unique_lock<std::mutex> turn) {
  const InterruptScope scope([&] {
    return stopping_ || std::ranges::all_of(batch.entries, [](const auto& entry) { return entry.job->cancelled(); });
  });
  try {
    const bool in_float32 = batch.entries.front().job->needs_float32();
    const c10::Event arrival = launch(in_float32 ? replica_.model_in_float32() : replica_.model(), batch.entries);
    turn.unlock();
    arrival.synchronize();
  } catch (...) {
    // An interrupted batch needs nothing: the next plan drops its jobs.
    if (!InterruptScope::interrupted()) recover(batch, Error::current());
    return;
  }
  for (auto& entry : batch.entries) {
    const bool in_fp16 = replica_.model().target.precision == Precision::kFp16 && !entry.job->needs_float32();
    if (in_fp16 && !entry.output.is_finite()) {
      entry.job->start_again_in_float32();
    } else {
      entry.job->complete(entry.chunks, entry.output, std::move(entry.continuation));
    }
  }
  if (++batches_since_change_ % kBatchesBeforeGrowing == 0)
    batch_frames_ = std::min(2 * batch_frames_, full_batch_frames_);
}

void Lane::recover(const Plan& batch, const Error& error) {
  if (error.code == "OUT_OF_MEMORY" && batch.chunks > 1) {
    batch_frames_ = batch.frames / 2;
    batches_since_change_ = 0;
  } else if (batch.entries.size() > 1) {
    for (const auto& entry : batch.entries) entry.job->runs_alone = true;
  } else {
    batch.entries.front().job->fail(error);
  }
}

}  // namespace speechtok
