package lastbyte.lb25519;

import static lastbyte.lb25519.Fixtures.HEX;
import static lastbyte.lb25519.Fixtures.JDK;
import static lastbyte.lb25519.Fixtures.OURS;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.security.KeyPair;
import java.security.KeyPairGenerator;
import java.security.PrivateKey;
import java.security.Provider;
import java.security.PublicKey;
import java.security.Signature;
import java.util.Arrays;
import java.util.concurrent.Callable;
import javax.crypto.KeyAgreement;

/** Times our provider or the JDK's for core/bindings/compare.py, which describes the protocol. */
final class Timer {
  private final Provider provider;
  private final Fixtures.Replay replay = new Fixtures.Replay();

  private Timer(Provider provider) {
    this.provider = provider;
  }

  /** Makes the objects that a job needs, and returns the calls to time. */
  private Callable<Object> prepare(String operation, byte[] job) throws Exception {
    byte[] secret = Arrays.copyOf(job, 32);
    byte[] message = Arrays.copyOfRange(job, 160, job.length);
    switch (operation) {
      case "public", "key" -> {
        String curve = operation.equals("key") ? "Ed25519" : "X25519";
        KeyPairGenerator generator = KeyPairGenerator.getInstance(curve, provider);
        generator.initialize(255, replay);
        return () -> {
          replay.secret = secret;
          return generator.generateKeyPair();
        };
      }
      case "shared" -> {
        KeyAgreement agreement = KeyAgreement.getInstance("XDH", provider);
        PrivateKey own = Fixtures.pair(OURS, "X25519", secret).getPrivate();
        PublicKey peer = Fixtures.publicKey("X25519", Arrays.copyOfRange(job, 32, 64));
        return () -> {
          agreement.init(own);
          agreement.doPhase(peer, true);
          return agreement.generateSecret();
        };
      }
      case "sign" -> {
        Signature signer = Signature.getInstance("Ed25519", provider);
        signer.initSign(Fixtures.pair(OURS, "Ed25519", secret).getPrivate());
        return () -> {
          signer.update(message);
          return signer.sign();
        };
      }
      default -> {
        Signature verifier = Signature.getInstance("Ed25519", provider);
        PublicKey key = Fixtures.publicKey("Ed25519", Arrays.copyOfRange(job, 64, 96));
        byte[] signature = Arrays.copyOfRange(job, 96, 160);
        return () -> {
          verifier.initVerify(key);
          verifier.update(message);
          return new byte[] {(byte) (verifier.verify(signature) ? 1 : 0)};
        };
      }
    }
  }

  private String time(String[] words) throws Exception {
    Callable<?>[] calls = new Callable<?>[words.length - 1];
    for (int i = 0; i < calls.length; i++) {
      calls[i] = prepare(words[0], HEX.parseHex(words[i + 1]));
    }
    Object[] outputs = new Object[calls.length];
    long start = System.nanoTime();
    for (int i = 0; i < calls.length; i++) {
      outputs[i] = calls[i].call();
    }
    StringBuilder answer = new StringBuilder(System.nanoTime() - start + " ");
    for (Object output : outputs) {
      Object bytes = output instanceof KeyPair pair ? Fixtures.raw(pair.getPublic()) : output;
      HEX.formatHex(answer, (byte[]) bytes);
    }
    return answer.toString();
  }

  public static void main(String[] arguments) throws Exception {
    Timer timer = new Timer(arguments[0].equals(JDK.getName()) ? JDK : OURS);
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
    for (String line = input.readLine(); line != null; line = input.readLine()) {
      System.out.println(timer.time(line.split(" ")));
    }
  }
}
