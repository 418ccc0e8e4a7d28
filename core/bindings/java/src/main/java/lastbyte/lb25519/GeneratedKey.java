package lastbyte.lb25519;

import static java.security.spec.NamedParameterSpec.ED25519;
import static java.security.spec.NamedParameterSpec.X25519;

import java.math.BigInteger;
import java.security.GeneralSecurityException;
import java.security.Key;
import java.security.KeyFactory;
import java.security.MessageDigest;
import java.security.PrivateKey;
import java.security.ProviderException;
import java.security.interfaces.EdECPrivateKey;
import java.security.interfaces.EdECPublicKey;
import java.security.interfaces.XECPrivateKey;
import java.security.interfaces.XECPublicKey;
import java.security.spec.EdECPoint;
import java.security.spec.EdECPrivateKeySpec;
import java.security.spec.EdECPublicKeySpec;
import java.security.spec.KeySpec;
import java.security.spec.NamedParameterSpec;
import java.security.spec.XECPrivateKeySpec;
import java.security.spec.XECPublicKeySpec;
import java.util.Optional;

/**
 * A key as its 32 bytes. Building the JDK's own objects would add a quarter to the time of key
 * generation, so that waits until the key is encoded, compared or serialized.
 */
@SuppressWarnings("serial") // the JDK's key is written in its place
abstract class GeneratedKey implements Key {
  final byte[] bytes;
  private final NamedParameterSpec curve;

  private GeneratedKey(NamedParameterSpec curve, byte[] bytes) {
    this.curve = curve;
    this.bytes = bytes;
  }

  abstract KeySpec spec();

  private Key jdkKey() {
    try {
      KeyFactory factory = KeyFactory.getInstance(getAlgorithm(), Lb25519Provider.jdk());
      return isPrivate() ? factory.generatePrivate(spec()) : factory.generatePublic(spec());
    } catch (GeneralSecurityException cause) {
      throw new ProviderException(cause);
    }
  }

  private boolean isPrivate() {
    return this instanceof PrivateKey;
  }

  public NamedParameterSpec getParams() {
    return curve;
  }

  @Override
  public String getAlgorithm() {
    return curve == X25519 ? "XDH" : "EdDSA";
  }

  @Override
  public String getFormat() {
    return isPrivate() ? "PKCS#8" : "X.509";
  }

  @Override
  public byte[] getEncoded() {
    return jdkKey().getEncoded();
  }

  @Override
  public boolean equals(Object other) {
    return other instanceof Key key && MessageDigest.isEqual(getEncoded(), key.getEncoded());
  }

  @Override
  public int hashCode() {
    return jdkKey().hashCode();
  }

  Object writeReplace() {
    return jdkKey();
  }

  static final class X25519Public extends GeneratedKey implements XECPublicKey {
    X25519Public(byte[] bytes) {
      super(X25519, bytes);
    }

    @Override
    public BigInteger getU() {
      return Keys.decodeCoordinate(bytes);
    }

    @Override
    KeySpec spec() {
      return new XECPublicKeySpec(X25519, getU());
    }
  }

  static final class X25519Private extends GeneratedKey implements XECPrivateKey {
    X25519Private(byte[] bytes) {
      super(X25519, bytes);
    }

    @Override
    public Optional<byte[]> getScalar() {
      return Optional.of(bytes.clone());
    }

    @Override
    KeySpec spec() {
      return new XECPrivateKeySpec(X25519, bytes);
    }
  }

  static final class Ed25519Public extends GeneratedKey implements EdECPublicKey {
    Ed25519Public(byte[] bytes) {
      super(ED25519, bytes);
    }

    @Override
    public EdECPoint getPoint() {
      return Keys.decodePoint(bytes);
    }

    @Override
    KeySpec spec() {
      return new EdECPublicKeySpec(ED25519, getPoint());
    }
  }

  static final class Ed25519Private extends GeneratedKey implements EdECPrivateKey {
    Ed25519Private(byte[] bytes) {
      super(ED25519, bytes);
    }

    @Override
    public Optional<byte[]> getBytes() {
      return Optional.of(bytes.clone());
    }

    @Override
    KeySpec spec() {
      return new EdECPrivateKeySpec(ED25519, bytes);
    }
  }
}
