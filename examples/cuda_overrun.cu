// Reads a frame back with a row too many. Build it with `nvcc -g cuda_overrun.cu`.
#include <cstdio>
#include <vector>

constexpr size_t kWidth = 1920;
constexpr size_t kHeight = 1080;

static float* make_frame() {
  float* frame = nullptr;
  cudaMalloc(&frame, kWidth * kHeight * sizeof(float));
  return frame;
}

static void read_back(const float* frame, std::vector<float>& image) {
  cudaMemcpy(image.data(), frame, image.size() * sizeof(float), cudaMemcpyDeviceToHost);
}

int main() {
  float* frame = make_frame();
  std::vector<float> image(kWidth * (kHeight + 1));
  read_back(frame, image);
  std::printf("the first pixel is %g\n", image[0]);
  cudaFree(frame);
}
