// A SoapySDR transmitter that only writes down the length of each burst that it is given.
#include <SoapySDR/Device.hpp>
#include <SoapySDR/Registry.hpp>
#include <fstream>

class Recorder : public SoapySDR::Device {
    std::ofstream log;
    size_t samples = 0;

public:
    explicit Recorder(const std::string &path) : log(path) {}
    size_t getNumChannels(const int) const override { return 1; }
    SoapySDR::Stream *setupStream(const int, const std::string &, const std::vector<size_t> &,
                                  const SoapySDR::Kwargs &) override {
        return reinterpret_cast<SoapySDR::Stream *>(this);
    }
    int writeStream(SoapySDR::Stream *, const void *const *, const size_t count, int &flags,
                    const long long, const long) override {
        samples += count;
        if (flags & SOAPY_SDR_END_BURST) {
            log << samples << std::endl;
            samples = 0;
        }
        return count;
    }
};

static SoapySDR::Registry registry(
    "recorder",
    [](const SoapySDR::Kwargs &args) {
        return args.count("log") ? SoapySDR::KwargsList{args} : SoapySDR::KwargsList{};
    },
    [](const SoapySDR::Kwargs &args) -> SoapySDR::Device * { return new Recorder(args.at("log")); },
    SOAPY_SDR_ABI_VERSION);
