// Dongles on a pretended USB bus, for the stand-ins for librtlsdr and libhackrf.
//
// The folder that $STAND_IN_RADIOS names holds, for each dongle:
//   NAME.rtlsdr or NAME.hackrf   three lines: its serial, its product, and how fast its clock runs in ppm
//   NAME.cf32                    what it hears, over and over: sample n, at n / rate seconds after 1970
//   NAME.KHZ.cf32                optional; what it hears instead while tuned to that many kHz
//   NAME.faults                  optional; a word that is read as it plays: drop (once), stall or vanish
//   NAME.amp                     written by a HackRF: whether its amplifier is on
#pragma once

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

namespace fs = std::filesystem;

constexpr double kDropSeconds = 0.137;
// A retune takes this long. The new band comes through at its start, and the old until after its end.
constexpr double kRetuneSeconds = 0.012, kSettleSeconds = 0.003;

static long double now() {
    return std::chrono::duration<long double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

static void wait(double seconds) { std::this_thread::sleep_for(std::chrono::duration<double>(seconds)); }

struct Label {
    fs::path path;
    std::string serial, product;
    double drift_ppm = 0;

    fs::path beside(const char *suffix) const { return fs::path(path).replace_extension(suffix); }

    std::string fault() const {
        std::string word;
        std::ifstream(beside(".faults")) >> word;
        return word;
    }
};

static std::vector<Label> attached(const char *suffix) {
    std::vector<Label> labels;
    const char *folder = std::getenv("STAND_IN_RADIOS");
    if (!folder) return labels;
    for (const auto &entry : fs::directory_iterator(folder)) {
        if (entry.path().extension() != suffix) continue;
        Label label{entry.path()};
        std::ifstream file(label.path);
        std::getline(std::getline(file, label.serial), label.product) >> label.drift_ppm;
        if (label.fault() != "vanish") labels.push_back(label);
    }
    std::sort(labels.begin(), labels.end(), [](auto &a, auto &b) { return a.path < b.path; });
    return labels;
}

// What a dongle hears, as its converter gives it. The pages are shared ones, so that a benchmark
// does not count them as the program's own memory.
struct Air {
    const size_t size;
    uint8_t *const bytes;

    Air(const fs::path &path, float zero)
        : size(fs::file_size(path) / sizeof(float)),
          bytes(static_cast<uint8_t *>(mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0))) {
        std::ifstream file(path, std::ios::binary);
        float values[4096];
        for (size_t done = 0; done < size;) {
            file.read(reinterpret_cast<char *>(values), sizeof values);
            for (size_t i = 0; i < std::size(values) && done < size; i++)
                bytes[done++] = static_cast<uint8_t>(std::lrint(std::clamp(values[i], -0.99f, 0.99f) * 128 + zero));
        }
    }

    ~Air() { munmap(bytes, size); }
};

struct Dongle {
    Label label;
    int claim;
    uint32_t rate = 2048000, center_hz = 0;
    int ppm = 0, gain = 0;
    std::atomic<bool> stopping{false};
    std::thread thread;
    std::mutex tuning;
    std::map<long double, uint64_t> tuned_khz;  // by when that began

    // As on USB, a dongle has one owner at a time, in any process.
    static Dongle *open(const Label &label) {
        const int claim = ::open(label.path.c_str(), O_RDONLY | O_CLOEXEC);
        if (flock(claim, LOCK_EX | LOCK_NB) == 0) return new Dongle{label, claim};
        close(claim);
        return nullptr;
    }

    ~Dongle() { close(claim); }

    void tune(uint64_t hz) {
        {
            const std::lock_guard<std::mutex> held(tuning);
            tuned_khz[now()] = (hz + 500) / 1000;
            if (tuned_khz.size() > 64) tuned_khz.erase(tuned_khz.begin());
        }
        wait(kRetuneSeconds);
    }

    // While a retune lasts, the two tunings take turns, so that no sample of it is safe.
    uint64_t tuning_at(long double time, bool turn) {
        const std::lock_guard<std::mutex> held(tuning);
        auto later = tuned_khz.upper_bound(time);
        if (later == tuned_khz.begin()) return 0;
        const bool settling = time < (--later)->first + kRetuneSeconds + kSettleSeconds;
        if (settling && turn && later != tuned_khz.begin()) --later;
        return later->second;
    }

    // Hands over each transfer of `bytes` once its last sample has been on the air. When all the
    // `transfers` are full, what follows is lost, and nobody is told.
    void stream(size_t bytes, size_t transfers, float zero, const std::function<void(uint8_t *)> &take) {
        const Air usual(label.beside(".cf32"), zero);
        std::map<uint64_t, std::unique_ptr<Air>> bands;
        for (const auto &entry : fs::directory_iterator(label.path.parent_path())) {
            const fs::path stem = entry.path().stem();
            if (entry.path().extension() == ".cf32" && stem.has_extension() && stem.stem() == label.path.stem())
                bands[std::stoull(stem.extension().string().substr(1))] = std::make_unique<Air>(entry.path(), zero);
        }
        std::vector<uint8_t> transfer(bytes);
        const long double length = bytes / 2 / (rate * (1 + label.drift_ppm * 1e-6L));
        size_t full = 0;
        bool dead = false;
        for (long double start = now(); !stopping; start += length) {
            wait(start + length - now());
            const std::string fault = label.fault();
            dead = dead || fault == "stall" || fault == "vanish";  // until it is opened again
            if (dead) continue;
            const size_t first = 2 * static_cast<size_t>(std::llround(start * rate));
            const size_t most = bands.empty() ? bytes : 2 * (rate / 1000);
            for (size_t done = 0, count; done < bytes; done += count) {
                const auto band = bands.find(tuning_at(start + length * done / bytes, done / most % 2));
                const Air &air = band == bands.end() ? usual : *band->second;
                const size_t at = (first + done) % air.size;
                count = std::min({bytes - done, air.size - at, most});
                std::memcpy(&transfer[done], air.bytes + at, count);
            }
            take(transfer.data());
            if (fault == "drop") {
                std::ofstream{label.beside(".faults")};
                start += kDropSeconds;
            }
            if (!full && now() - start > (transfers + 1) * length) full = transfers;
            if (full && !--full) start = now() - length;
        }
    }
};
