// A splat as a camera sees it, to first order (Zwicker et al., EWA splatting).

#include "projected.h"
#include "splat.h"

static constant constexpr float NEAR_PLANE = 0.01f;
static constant constexpr float JACOBIAN_MARGIN = 0.15f;  // Of the image, beyond each edge.
static constant constexpr float TWO_LN2 = 1.38629436f;

struct Camera {
  float right[3], down[3], forward[3], position[3];
  float fx, fy, cx, cy, width, height;
  float blur;     // px², added to the variances.
  float gain[3];  // Exposure: a factor on each colour channel.
};

// One axis of the screen.
struct ScreenAxis {
  float slope, pixel;  // Of the centre: as x/z, and on the image.
  bool clamped;        // Whether the Jacobian was taken at the margin.
  float3 jacobian;     // Of the pixel coordinate, by the world position.
  float3 spread;       // The same by the splat's own axes, in standard deviations.
};

inline ScreenAxis screen_axis(Splat splat, float3 ray, float inverse_depth, float3 axis, float3 forward,
                              float focal, float center, float size) {
  float slope = dot(ray, axis) * inverse_depth, pixel = focal * slope + center;
  float low = -JACOBIAN_MARGIN * size, high = (1.0f + JACOBIAN_MARGIN) * size, held = clamp(pixel, low, high);
  float3 jacobian = inverse_depth * (focal * axis - (held - center) * forward);
  return ScreenAxis{slope, pixel, pixel < low || pixel > high, jacobian, to_splat(splat, jacobian)};
}

struct Footprint {
  float3 ray;
  float depth;
  ScreenAxis x, y;
  float variance_x, variance_y, sharp_determinant, determinant;
};

inline Footprint footprint(Splat splat, const device Camera* camera) {
  float3 ray = splat.mean - load3(camera->position), forward = load3(camera->forward);
  float depth = dot(ray, forward), inverse = 1.0f / depth;
  ScreenAxis x = screen_axis(splat, ray, inverse, load3(camera->right), forward, camera->fx, camera->cx, camera->width);
  ScreenAxis y = screen_axis(splat, ray, inverse, load3(camera->down), forward, camera->fy, camera->cy, camera->height);
  float xx = dot(x.spread, x.spread), yy = dot(y.spread, y.spread);
  // xx·yy − xy² would cancel on a needle; the cross product does not.
  float3 area = cross(x.spread, y.spread);
  float sharp = dot(area, area), blur = camera->blur;
  return Footprint{ray, depth, x, y, xx + blur, yy + blur, sharp, sharp + blur * (xx + yy + blur)};
}
