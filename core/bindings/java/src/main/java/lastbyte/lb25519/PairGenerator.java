package lastbyte.lb25519;

import static lastbyte.lb25519.Core.EXPANDED_KEY_BYTES;
import static lastbyte.lb25519.Core.KEY_BYTES;

import java.security.InvalidAlgorithmParameterException;
import java.security.InvalidParameterException;
import java.security.KeyPair;
import java.security.KeyPairGeneratorSpi;
import java.security.SecureRandom;
import java.security.spec.AlgorithmParameterSpec;
import java.security.spec.NamedParameterSpec;
import java.util.Arrays;
import lastbyte.lb25519.GeneratedKey.Ed25519Private;
import lastbyte.lb25519.GeneratedKey.Ed25519Public;
import lastbyte.lb25519.GeneratedKey.X25519Private;
import lastbyte.lb25519.GeneratedKey.X25519Public;

/** Makes key pairs on one curve. It refuses the other sizes, which go to the next provider. */
final class PairGenerator extends KeyPairGeneratorSpi {
  private static final int KEY_SIZE = 255;

  private final NamedParameterSpec curve;
  private SecureRandom random;

  PairGenerator(NamedParameterSpec curve) {
    this.curve = curve;
  }

  @Override
  public void initialize(int keySize, SecureRandom random) {
    if (keySize != KEY_SIZE) {
      throw new InvalidParameterException("The key size must be " + KEY_SIZE);
    }
    this.random = random;
  }

  @Override
  public void initialize(AlgorithmParameterSpec parameters, SecureRandom random)
      throws InvalidAlgorithmParameterException {
    if (!Keys.isCurve(parameters, curve)) {
      throw new InvalidAlgorithmParameterException("The curve must be " + curve.getName());
    }
    this.random = random;
  }

  @Override
  public KeyPair generateKeyPair() {
    if (random == null) {
      random = new SecureRandom();
    }
    byte[] secret = new byte[KEY_BYTES];
    random.nextBytes(secret);
    return curve == NamedParameterSpec.X25519 ? x25519Pair(secret) : ed25519Pair(secret);
  }

  private static KeyPair x25519Pair(byte[] secret) {
    byte[] publicKey = new byte[KEY_BYTES];
    Core.x25519PublicKey(publicKey, secret);
    return new KeyPair(new X25519Public(publicKey), new X25519Private(secret));
  }

  private static KeyPair ed25519Pair(byte[] seed) {
    byte[] key = new byte[EXPANDED_KEY_BYTES];
    Core.ed25519Expand(key, seed);
    byte[] publicKey = Arrays.copyOfRange(key, key.length - KEY_BYTES, key.length);
    Arrays.fill(key, (byte) 0);
    return new KeyPair(new Ed25519Public(publicKey), new Ed25519Private(seed));
  }
}
