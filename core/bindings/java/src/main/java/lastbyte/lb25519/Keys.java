package lastbyte.lb25519;

import static lastbyte.lb25519.Core.KEY_BYTES;

import java.math.BigInteger;
import java.security.InvalidKeyException;
import java.security.spec.AlgorithmParameterSpec;
import java.security.spec.EdECPoint;
import java.security.spec.NamedParameterSpec;
import java.util.Optional;
import java.util.Set;

/** Converts between the JDK's keys, which hold numbers, and the little-endian bytes of the RFCs. */
final class Keys {
  private static final int BITS = 255;
  private static final int SIGN_BIT = 0x80;
  private static final BigInteger LARGEST_Y = new BigInteger("7" + "f".repeat(61) + "ec", 16);
  private static final Set<BigInteger> Y_WHERE_X_IS_ZERO = Set.of(BigInteger.ONE, LARGEST_Y);

  private Keys() {}

  static boolean isCurve(AlgorithmParameterSpec given, NamedParameterSpec curve) {
    return given instanceof NamedParameterSpec named
        && named.getName().equalsIgnoreCase(curve.getName());
  }

  static byte[] secret(Optional<byte[]> bytes) throws InvalidKeyException {
    return bytes
        .filter(secret -> secret.length == KEY_BYTES)
        .orElseThrow(() -> new InvalidKeyException("The private key does not give its 32 bytes"));
  }

  static byte[] encode(BigInteger coordinate) throws InvalidKeyException {
    if (coordinate.signum() < 0 || coordinate.bitLength() > BITS) {
      throw new InvalidKeyException("The public key's coordinate does not fit in 255 bits");
    }
    return reversed(coordinate.toByteArray());
  }

  /** Refuses what is not canonical, as the JDK does. The core alone would allow it. */
  static byte[] encode(EdECPoint point) throws InvalidKeyException {
    BigInteger y = point.getY();
    if (y.compareTo(LARGEST_Y) > 0 || point.isXOdd() && Y_WHERE_X_IS_ZERO.contains(y)) {
      throw new InvalidKeyException("The public key is not canonical");
    }
    byte[] bytes = encode(y);
    bytes[KEY_BYTES - 1] |= (byte) (point.isXOdd() ? SIGN_BIT : 0);
    return bytes;
  }

  static BigInteger decodeCoordinate(byte[] bytes) {
    byte[] bigEndian = reversed(bytes);
    bigEndian[0] &= (byte) ~SIGN_BIT;
    return new BigInteger(1, bigEndian);
  }

  static EdECPoint decodePoint(byte[] bytes) {
    return new EdECPoint((bytes[KEY_BYTES - 1] & SIGN_BIT) != 0, decodeCoordinate(bytes));
  }

  private static byte[] reversed(byte[] bytes) {
    byte[] result = new byte[KEY_BYTES];
    for (int i = 0; i < bytes.length; i++) {
      result[i] = bytes[bytes.length - 1 - i];
    }
    return result;
  }
}
